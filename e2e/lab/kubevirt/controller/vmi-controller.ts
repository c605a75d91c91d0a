import {
  configMaps,
  errorMessage,
  ignoreAlreadyExists,
  ignoreNotFound,
  parseKey,
  persistentVolumeClaims,
  pods,
  type Pod,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import { isFinished } from '../../pods/pod-status.ts';
import { claimsOf, type Scheduler } from '../../pods/scheduler.ts';
import { Account, withFinalizer } from '../account.ts';
import { inPhase, withConditions, type Verdicts } from '../conditions.ts';
import { hasEnded, isHotplugged, NETWORKS, STATE_LABEL, VMIS, type Vmi, type VmiStatus } from '../objects.ts';
import type { VirtView } from '../virt-view.ts';
import { attachmentPod, launcherPod, sidecarsOf } from './pod-manifests.ts';

export const VMI_FINALIZER = 'kubevirt.io/foregroundDeleteVirtualMachine';

const RETRY_MS = 300;

function needsStateClaim({ spec: { domain } }: Vmi): boolean {
  const { tpm } = domain.devices;
  return !!domain.firmware?.bootloader?.efi?.persistent || (!!tpm?.persistent && tpm.enabled !== false);
}

const conditionOf = (pod: Pod, wanted: string): { status: string; message?: string } | undefined =>
  pod.status?.conditions?.find(({ type }) => type === wanted);

const noting = (status: VmiStatus = {}, verdicts: Verdicts): VmiStatus => ({
  ...status,
  conditions: withConditions(status.conditions, verdicts),
});

const unschedulable = (message?: string): Verdicts[string] => ({ status: 'False', reason: 'Unschedulable', message });

/** Gives each VMI its pods, and hands it to virt-handler once the launcher runs. */
export class VmiController {
  private readonly account: Account;

  /** Given a scheduler, it makes no pods, and asks that for a node. */
  constructor(
    private readonly virt: VirtView,
    private readonly withoutPods?: Scheduler,
  ) {
    const { cluster } = virt;
    this.account = new Account(cluster.client, 'kubevirt-controller');
    cluster
      .controller('vmis', (key) => this.sync(key).catch(ignoreNotFound), 16)
      .watch(virt.vmis)
      .watch(cluster.pods, (pod) => virt.vmiKeyOf(pod));
  }

  private async sync(key: string): Promise<ReconcileResult> {
    const vmi = this.virt.vmis.get(key);
    if (!vmi) return undefined;
    const launchers = this.virt.podsOf(vmi);
    const launcher = this.virt.currentLauncherOf(vmi);
    const { deletionTimestamp } = vmi.metadata;
    for (const pod of launchers) {
      await this.attach(vmi, pod);
      if (deletionTimestamp && !pod.metadata.deletionTimestamp) await this.account.delete(pods, pod);
    }

    const status = await this.advance(vmi, launcher);
    const isNeeded = !hasEnded(vmi) || launchers.length > 0;
    const metadata =
      isNeeded && deletionTimestamp ? vmi.metadata : withFinalizer(vmi.metadata, VMI_FINALIZER, isNeeded);
    await this.account.update(VMIS, vmi, { metadata, status });
    const isRetrying = status.phase === 'Pending' || (this.withoutPods && status.phase === 'Scheduling');
    return isRetrying ? { requeueAfterMs: RETRY_MS } : undefined;
  }

  private async advance(vmi: Vmi, launcher: Stored<Pod> | undefined): Promise<VmiStatus> {
    const { status = {} } = vmi;
    const { phase = 'Pending' } = status;
    const failed = noting(inPhase(status, 'Failed'), { Ready: { status: 'False' } });
    if (hasEnded(vmi)) return noting(status, { Ready: { status: 'False' } });
    if (this.withoutPods && status.nodeName) return status;
    if (!launcher) {
      const canStart = !vmi.metadata.deletionTimestamp && (this.withoutPods ?? phase === 'Pending');
      return canStart ? this.launch(vmi) : failed;
    }
    const isGoing = isFinished(launcher) || launcher.metadata.deletionTimestamp !== undefined;
    if (status.nodeName) {
      const isReady = phase === 'Running' && !isGoing && conditionOf(launcher, 'Ready')?.status === 'True';
      return noting(status, { Ready: { status: isReady ? 'True' : 'False' } });
    }
    if (isGoing) return failed;
    const placed = conditionOf(launcher, 'PodScheduled');
    const waiting = noting(status, {
      Synchronized: false,
      PodScheduled: placed?.status === 'False' && unschedulable(placed.message),
    });
    if (launcher.status?.phase !== 'Running') return inPhase(waiting, 'Scheduling');
    return { ...inPhase(waiting, 'Scheduled'), nodeName: launcher.spec?.nodeName };
  }

  private async launch(vmi: Vmi): Promise<VmiStatus> {
    const { namespace } = vmi.metadata;
    const stuck = (reason: string, message: string): VmiStatus =>
      noting(inPhase(vmi.status, 'Pending'), { Synchronized: { status: 'False', reason, message } });
    const status = noting(inPhase(vmi.status, 'Scheduling'), { Synchronized: false, PodScheduled: false });
    try {
      const pod = launcherPod(vmi, await this.provideStateClaim(vmi));
      const missing = claimsOf(pod).find((name) => !this.virt.cluster.claims.get({ namespace, name }));
      if (missing) return stuck('FailedPvcNotFound', `PVC ${namespace}/${missing} does not exist`);
      await this.checkReferences(vmi);
      if (!this.withoutPods) return await this.account.create(pods, pod).then(() => status);
      const verdict = await this.withoutPods.choose(pod);
      if ('node' in verdict) return { ...inPhase(status, 'Scheduled'), nodeName: verdict.node };
      return noting(status, { PodScheduled: 'unschedulable' in verdict && unschedulable(verdict.unschedulable) });
    } catch (error) {
      return stuck('FailedCreate', errorMessage(error));
    }
  }

  /** What KubeVirt reads in order to write the pod. The rest that is missing shows only when the pod starts. */
  private async checkReferences(vmi: Vmi): Promise<void> {
    const { client } = this.virt.cluster;
    const { namespace } = vmi.metadata;
    for (const { multus } of vmi.spec.networks ?? []) {
      if (multus && !(await client.get(NETWORKS, { namespace, ...parseKey(multus.networkName) })))
        throw new Error(`NetworkAttachmentDefinition ${multus.networkName} not found`);
    }
    for (const { configMap } of sidecarsOf(vmi)) {
      if (configMap && !(await client.get(configMaps, { namespace, name: configMap.name })))
        throw new Error(`configmaps "${configMap.name}" not found`);
    }
  }

  /** A claim for TPM and EFI state is made, empty, if none carries the VM's label. */
  private async provideStateClaim(vmi: Vmi): Promise<string | undefined> {
    if (!needsStateClaim(vmi)) return undefined;
    const { namespace, name, ownerReferences } = vmi.metadata;
    const existing = this.virt.stateClaimOf(vmi);
    if (existing) return existing;
    const { metadata } = await this.account.create(persistentVolumeClaims, {
      metadata: {
        namespace,
        generateName: `${STATE_LABEL}-${name}-`,
        labels: { [STATE_LABEL]: name },
        ownerReferences,
      },
      spec: { accessModes: ['ReadWriteOnce'], volumeMode: 'Filesystem', resources: { requests: { storage: '10Mi' } } },
    });
    return metadata.name;
  }

  /** One pod holds all the hot-plugged claims. Its forerunner goes once it runs. */
  private async attach(vmi: Vmi, launcher: Stored<Pod>): Promise<void> {
    const isOver = hasEnded(vmi) || isFinished(launcher);
    if (!isOver && (launcher.status?.phase !== 'Running' || launcher.metadata.deletionTimestamp)) return;
    const volumes = isOver ? [] : (vmi.spec.volumes ?? []).filter(isHotplugged);
    const wanted = volumes.length > 0 ? attachmentPod(launcher, volumes) : undefined;
    const existing = this.virt.podsOf(launcher);
    const current = existing.find(({ metadata }) => metadata.name === wanted?.metadata.name);
    if (wanted && !current) await this.account.create(pods, wanted).catch(ignoreAlreadyExists);
    if (wanted && current?.status?.phase !== 'Running') return;
    for (const pod of existing) if (pod !== current) await this.account.delete(pods, pod, { gracePeriodSeconds: 0 });
  }
}
