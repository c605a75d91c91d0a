import { randomBytes } from 'node:crypto';
import type { Server } from 'node:net';
import { jsonEqual, keyOf, type Logger } from '@site-recovery/kube';
import type { Guest, GuestDisk, Machines } from '../../machines/machines.ts';
import { newPodAddress } from '../../network/loopback.ts';
import { AGENT_ANNOTATION, BOOT_ANNOTATION, SERVE_ANNOTATION } from '../../options.ts';
import type { MigrationState, Vmi, VmiStatus } from '../objects.ts';
import { Arrival } from './arrival.ts';
import { serveGuestPorts } from './guest-ports.ts';

export type Outcome = 'Succeeded' | 'Failed';

const randomMac = (): string => ['02', ...(randomBytes(5).toString('hex').match(/../g) ?? [])].join(':');

export interface DomainParts {
  machines: Machines;
  log: Logger;
  changed: () => void;
}

/** The guest of one VMI, from its start to its end. */
export class Domain {
  readonly address = newPodAddress();
  readonly interfaces: NonNullable<VmiStatus['interfaces']>;
  /** The names of the pods that it has migrated out of. */
  readonly formerLaunchers = new Set<string | undefined>();
  disks: readonly GuestDisk[] = [];
  booted = false;
  frozen = false;
  outcome?: Outcome;
  /** Its latest migration. */
  arrival?: Arrival;
  private guest?: Guest;
  private ending?: Outcome;
  private replugging = false;
  private servers: Server[] = [];
  private bootTimer?: NodeJS.Timeout;
  private safetyThaw?: NodeJS.Timeout;

  constructor(
    private readonly parts: DomainParts,
    readonly vmi: Vmi,
    public node: string,
    /** The name of the pod that it runs in. */
    public launcher: string | undefined,
  ) {
    this.interfaces = (vmi.spec.domain.devices.interfaces ?? []).map(({ name, macAddress }) => ({
      name,
      mac: macAddress ?? randomMac(),
      ipAddress: this.address,
      infoSource: 'domain',
    }));
  }

  get hasAgent(): boolean {
    return this.booted && !this.outcome && this.annotation(AGENT_ANNOTATION) === 'true';
  }

  get isEnding(): boolean {
    return (this.ending ?? this.outcome) !== undefined;
  }

  /** Without `disks`, the target is gone already. */
  beginMigration(state: MigrationState, disks: readonly GuestDisk[] | undefined): void {
    if (this.replugging) return;
    this.arrival?.abort();
    const opening = disks && this.guest?.prepareMigration({ node: state.targetNode, disks });
    const arrival: Arrival = new Arrival(state, opening ?? Promise.reject(new Error('no target')), () => {
      if (arrival.hasArrived) {
        this.formerLaunchers.add(this.launcher);
        Object.assign(this, { node: state.targetNode, launcher: state.targetPod });
      }
      this.parts.changed();
    });
    this.arrival = arrival;
  }

  /** Rejects, with the cause, if a disk does not open. */
  async start(disks: readonly GuestDisk[]): Promise<void> {
    await this.write(disks);
    const bootMs = this.annotation(BOOT_ANNOTATION) ?? '0';
    if (bootMs === '0') this.boot();
    else if (bootMs !== 'never') this.bootTimer = setTimeout(() => this.boot(), Number(bootMs));
  }

  /** A write stream has a fixed set of disks, so the guest goes on in a new one. */
  replug(disks: readonly GuestDisk[]): void {
    if (this.isEnding || this.replugging || this.arrival?.isOver === false || jsonEqual(disks, this.disks)) return;
    this.replugging = true;
    void this.guest
      ?.stop()
      .then(() => this.write(disks).catch(() => this.write(this.disks)))
      .catch(() => this.finish('Failed'))
      .finally(() => {
        this.replugging = false;
        if (this.ending) void this.guest?.stop();
        setTimeout(this.parts.changed, 100);
      });
  }

  /** Resolves once the guest has let go, which one that is blocked in a write cannot. */
  async end(outcome: Outcome): Promise<void> {
    this.ending ??= outcome;
    await this.guest?.stop();
  }

  /** It thaws by itself after `timeoutMs`, unless that is 0. */
  async freeze(timeoutMs: number): Promise<void> {
    clearTimeout(this.safetyThaw);
    await this.guest?.freeze();
    if (timeoutMs > 0) this.safetyThaw = setTimeout(() => this.thaw(), timeoutMs);
    this.frozen = true;
    this.parts.changed();
  }

  thaw(): void {
    clearTimeout(this.safetyThaw);
    this.guest?.thaw();
    this.frozen = false;
    this.parts.changed();
  }

  private async write(disks: readonly GuestDisk[]): Promise<void> {
    const guest = await this.parts.machines.startGuest({ vm: keyOf(this.vmi), node: this.node, disks });
    Object.assign(this, { guest, disks });
    void guest.ended.then((end) => {
      if (end !== 'stopped') this.finish('Failed');
      else if (this.ending && !this.replugging) this.finish(this.ending);
    });
  }

  private boot(): void {
    this.booted = true;
    this.servers = serveGuestPorts(this.annotation(SERVE_ANNOTATION) ?? '', this.address, (err) =>
      this.parts.log.debug({ err, vm: keyOf(this.vmi) }, "a guest's port failed"),
    );
    this.parts.changed();
  }

  private finish(outcome: Outcome): void {
    this.outcome ??= outcome;
    this.arrival?.abort();
    clearTimeout(this.bootTimer);
    for (const server of this.servers.splice(0)) server.close();
    this.parts.changed();
  }

  private annotation(key: string): string | undefined {
    return this.vmi.metadata.annotations?.[key];
  }
}
