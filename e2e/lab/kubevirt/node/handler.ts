import {
  errorMessage,
  ignoreNotFound,
  keyOf,
  type Controller,
  type Pod,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import type { Machines } from '../../machines/machines.ts';
import { claimsOf } from '../../pods/scheduler.ts';
import { Account } from '../account.ts';
import { inPhase, withConditions } from '../conditions.ts';
import { claimBehind, hasEnded, isHotplugged, VMIS, type Vmi, type VmiStatus } from '../objects.ts';
import type { VirtView } from '../virt-view.ts';
import { Domain, type Outcome } from './domain.ts';
import { guestDisks, STATE_DISK } from './guest-disks.ts';
import { migratability, tendMigration, withMigration } from './migrations.ts';

const RETRY_MS = 300;
const MIGRATION_POLL_MS = 50;

/** virt-handler, for all of a site's nodes: runs a guest for each VMI that has been handed to a node. */
export class Handler {
  /** By the VMI's key. */
  private readonly domains = new Map<string, Domain>();
  private readonly controller: Controller;
  private readonly account: Account;
  private readonly listeners: ((key: string) => void)[] = [];

  /** Without launcher pods, it also says when a VMI is Ready. */
  constructor(
    private readonly virt: VirtView,
    private readonly machines: Machines,
    private readonly launcherPods: boolean,
  ) {
    const { cluster } = virt;
    this.account = new Account(cluster.client, 'kubevirt-handler');
    this.controller = cluster
      .controller('virt-handler', (key) => this.sync(key).catch(ignoreNotFound), 16)
      .watch(virt.vmis)
      .watch(cluster.pods, (pod) => virt.vmiKeyOf(pod));
  }

  domainOf(key: string): Domain | undefined {
    return this.domains.get(key);
  }

  /** Hears of each VMI whose guest may have changed. */
  onChange(listener: (key: string) => void): void {
    this.listeners.push(listener);
  }

  /** Ends a guest from within: by a crash, or by shutting down. */
  async endGuest(key: string, outcome: Outcome): Promise<void> {
    const domain = this.domains.get(key);
    if (!domain || domain.outcome) throw new Error(`No guest of ${key} runs on ${this.virt.cluster.name}`);
    await domain.end(outcome);
  }

  powerChanged(node: string): void {
    for (const vmi of this.virt.vmis.list())
      if ([vmi.status?.nodeName, vmi.status?.migrationState?.targetNode].includes(node))
        this.controller.add(keyOf(vmi));
  }

  private async sync(key: string): Promise<ReconcileResult> {
    try {
      const vmi = this.virt.vmis.get(key);
      const domain = this.domains.get(key);
      if (domain && (vmi?.metadata.uid !== domain.vmi.metadata.uid || hasEnded(vmi))) {
        if (!domain.outcome) void domain.end('Failed');
        // A guest that is stuck holds up the next run on its own node only.
        if (!domain.outcome && (vmi?.status?.nodeName ?? domain.node) === domain.node) return undefined;
        this.domains.delete(key);
      }
      const current = this.domains.get(key);
      const node = current?.node ?? vmi?.status?.nodeName;
      if (!vmi || !node || hasEnded(vmi)) return undefined;
      if (this.machines.isPoweredOn(node)) return await this.tend(vmi, node);
      // Nobody can tell that a guest has ended until its node is back, or someone removes its pod by force.
      // Only a migration's target notices.
      if (current) tendMigration(vmi, current, { pod: undefined, disks: () => [] });
      return current && (await this.report(vmi, withMigration(vmi.status ?? {}, current)));
    } finally {
      for (const listener of this.listeners) listener(key);
    }
  }

  private async tend(vmi: Vmi, node: string): Promise<ReconcileResult> {
    const key = keyOf(vmi);
    let domain = this.domains.get(key);
    const running = this.virt.podsOf(vmi).filter(({ status }) => status?.phase === 'Running');
    const launcher = running.find(({ metadata, spec }) =>
      domain ? metadata.name === domain.launcher : spec?.nodeName === node,
    );
    const isLeaving = vmi.metadata.deletionTimestamp ?? launcher?.metadata.deletionTimestamp;
    const isOrphaned = this.launcherPods && !launcher;
    const mounted = this.mountedClaims(vmi, launcher);
    if (!domain) {
      if (isLeaving || isOrphaned) return this.report(vmi, inPhase(vmi.status, 'Failed'));
      const plugged = (vmi.spec.volumes ?? []).filter(isHotplugged);
      if (!plugged.every((volume) => mounted.includes(claimBehind(volume) ?? ''))) return this.report(vmi, vmi.status);
      const parts = {
        machines: this.machines,
        log: this.virt.cluster.log,
        changed: (): void => this.controller.add(key),
      };
      domain = new Domain(parts, vmi, node, launcher?.metadata.name);
      try {
        await domain.start(guestDisks(this.virt, vmi, mounted));
      } catch (error) {
        const Synchronized = { status: 'False', reason: 'FailedStart', message: errorMessage(error) };
        await this.report(vmi, { ...vmi.status, conditions: withConditions(vmi.status?.conditions, { Synchronized }) });
        return { requeueAfterMs: RETRY_MS };
      }
      this.domains.set(key, domain);
    }
    if (isLeaving || isOrphaned) void domain.end(isOrphaned ? 'Failed' : 'Succeeded');
    else domain.replug(this.pluggedDisks(vmi, domain, mounted));
    const { targetPod, targetNode = node } = vmi.status?.migrationState ?? {};
    const target = running.find(({ metadata }) => metadata.name === targetPod && !metadata.deletionTimestamp);
    tendMigration(vmi, domain, {
      pod: this.machines.isPoweredOn(targetNode) ? target : undefined,
      disks: (pod) => guestDisks(this.virt, vmi, this.mountedClaims(vmi, pod)),
    });
    await this.report(vmi, withMigration(this.statusOf(vmi, domain), domain));
    return domain.arrival?.isOver === false ? { requeueAfterMs: MIGRATION_POLL_MS } : undefined;
  }

  private mountedClaims(vmi: Vmi, launcher: Stored<Pod> | undefined): string[] {
    if (!this.launcherPods) return (vmi.spec.volumes ?? []).flatMap((volume) => claimBehind(volume) ?? []);
    const attachments = launcher ? this.virt.podsOf(launcher).filter(({ status }) => status?.phase === 'Running') : [];
    return launcher ? [launcher, ...attachments].flatMap(claimsOf) : [];
  }

  /** Only hot-plugged disks come and go: whatever happens to the claims of the others, they stay open. */
  private pluggedDisks(vmi: Vmi, domain: Domain, mounted: string[]): Domain['disks'] {
    const namesIn = ({ spec }: Vmi): string[] => (spec.volumes ?? []).filter(isHotplugged).map(({ name }) => name);
    const fixed = new Set(
      (domain.vmi.spec.volumes ?? []).filter((each) => !isHotplugged(each)).map(({ name }) => name),
    );
    const wanted = namesIn(vmi);
    const kept = domain.disks.filter(({ name }) => fixed.has(name) || wanted.includes(name) || name === STATE_DISK);
    const added = guestDisks(this.virt, vmi, mounted).filter(
      ({ name }) => wanted.includes(name) && !kept.some((disk) => disk.name === name),
    );
    return [...kept, ...added];
  }

  private statusOf(vmi: Vmi, domain: Domain): VmiStatus {
    const { status = {}, spec } = vmi;
    const conditions = withConditions(status.conditions, {
      ...(!this.launcherPods && { Ready: { status: domain.booted && !domain.outcome ? 'True' : 'False' } }),
      Synchronized: false,
      LiveMigratable: migratability(this.virt, vmi),
      AgentConnected: domain.hasAgent && { status: 'True' },
    });
    // The real virt-controller keeps an attachment pod until its volumes read as unmounted.
    const volumeStatus = status.volumeStatus?.map((entry) => {
      if (!entry.hotplugVolume) return entry;
      if (domain.disks.some(({ name }) => name === entry.name)) return { ...entry, phase: 'Ready' };
      return spec.volumes?.some(({ name }) => name === entry.name) ? entry : { ...entry, phase: 'UnMountedFromPod' };
    });
    const interfaces = domain.interfaces.map((own) => ({
      ...own,
      ...status.interfaces?.find(({ name }) => name === own.name),
      ...{ mac: own.mac, ipAddress: own.ipAddress },
    }));
    return {
      ...inPhase(status, domain.outcome ?? 'Running'),
      ...{ conditions, volumeStatus, interfaces },
      fsFreezeStatus: domain.frozen ? 'frozen' : undefined,
    };
  }

  /** The real virt-controller makes no attachment pod until it knows the SELinux context. */
  private async report(vmi: Vmi, status: VmiStatus | undefined): Promise<undefined> {
    const conditions = status?.conditions && withConditions(status.conditions, {});
    await this.account.update(VMIS, vmi, { status: { ...status, conditions, selinuxContext: 'none' } });
  }
}
