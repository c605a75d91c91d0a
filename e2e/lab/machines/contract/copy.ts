import { expect } from '@jest/globals';
import type { CommandResult, NodeHost } from '@site-recovery/agent';
import { waitFor } from '../../wait-for.ts';
import { kubeletPath, type Guest, type Machine, type Machines, type VolumeContents } from '../machines.ts';

export const MIB = 2 ** 20;
export const DISK_BYTES = 4 * MIB;
const SECTOR_BYTES = 512;
const PATIENCE_MS = 60_000;
const FIELDS = ['suspended', 'connection', 'disk', 'size', 'replication', 'peer-disk', 'out-of-sync'];

/** Fields of `events2`. Those of volume 1 start with `1/`. */
export type State = Record<string, string>;

export const IN_SYNC: State = { replication: 'Established', disk: 'UpToDate', 'peer-disk': 'UpToDate' };

/** Repeats `check` until it passes. */
export async function eventually(check: () => unknown): Promise<void> {
  const passes = async (): Promise<boolean> => {
    await check();
    return true;
  };
  await waitFor('a check to pass', passes, { timeoutMs: PATIENCE_MS });
}

/** One node's side of a DRBD resource, worked with the same command forms as the agent's. */
export class Copy {
  readonly name: string;
  readonly node: Machine;
  readonly host: NodeHost;
  private readonly machines: Machines;
  private readonly number: number;
  private readonly peerAddress: string;

  constructor(machines: Machines, number: number, node: Machine, peer: Machine) {
    this.machines = machines;
    this.number = number;
    this.name = `r${number}`;
    this.node = node;
    this.peerAddress = peer.address;
    this.host = machines.host(node.name);
  }

  minor(volume = 0): string {
    return String(this.number * 2 + volume);
  }

  volumeName(volume = 0, kind = 'data'): string {
    return `${this.node.site}-${this.name}-${volume}-${kind}`;
  }

  run(command: string, ...args: string[]): Promise<CommandResult> {
    return this.host.run(command, args);
  }

  async must(command: string, ...args: string[]): Promise<string> {
    const { exitCode, stdout, stderr } = await this.run(command, ...args);
    if (exitCode !== 0) throw new Error(`${this.node.name}: ${command} ${args.join(' ')}: ${exitCode} ${stderr}`);
    return stdout.trim();
  }

  /** `drbdsetup VERB MINOR`, for volume 0. */
  async setup(verb: string, ...options: string[]): Promise<void> {
    await this.must('drbdsetup', verb, this.minor(), ...options);
  }

  /** The code with which the kernel refuses a `drbdsetup` command, or undefined if it obeys. */
  async refusal(verb: string, ...options: string[]): Promise<number | undefined> {
    const { exitCode, stderr } = await this.run('drbdsetup', verb, this.minor(), ...options);
    return exitCode === 0 ? undefined : Number(/\((-?\d+)\)/.exec(stderr)?.[1]);
  }

  tryAdm(...args: string[]): Promise<CommandResult> {
    return this.run('drbdadm', '-c', this.configPath, ...args);
  }

  adm(...args: string[]): Promise<string> {
    return this.must('drbdadm', '-c', this.configPath, ...args);
  }

  connect(...options: string[]): Promise<string> {
    return this.adm('connect', ...options, this.name);
  }

  disconnect(...options: string[]): Promise<string> {
    return this.adm('disconnect', ...options, this.name);
  }

  /** Gives the node a volume's disks and a configuration that ends with that volume, and makes its device. */
  async prepare(volume = 0, sizeBytes = DISK_BYTES): Promise<void> {
    for (const kind of ['data', 'meta']) {
      const name = this.volumeName(volume, kind);
      await this.machines.createVolume({ site: this.node.site, name, mode: 'Block', sizeBytes: DISK_BYTES });
      await this.machines.attach({ node: this.node.name, podUid: 'pod', volume: name });
    }
    await this.host.writeFile(this.configPath, this.config(volume + 1, sizeBytes));
    await this.must('drbdsetup', 'new-resource', this.name);
    await this.must('drbdsetup', 'new-minor', this.name, this.minor(volume), String(volume));
  }

  async create(volume = 0): Promise<void> {
    await this.prepare(volume);
    await this.adm('create-md', '--force', `${this.name}/${volume}`);
    await this.adm('attach', `${this.name}/${volume}`);
  }

  /** After a reboot or a `down`. */
  async reattach(sizeBytes = DISK_BYTES): Promise<void> {
    await this.prepare(0, sizeBytes);
    await this.adm('attach', `${this.name}/0`);
  }

  async promoteAlone(): Promise<void> {
    await this.setup('disk-options', '--fencing=dont-care');
    await this.setup('primary');
    await this.setup('disk-options', '--fencing=resource-and-stonith');
  }

  async state(): Promise<State> {
    const state: State = {};
    for (const line of (await this.must('drbdsetup', 'events2', '--now', '--statistics', this.name)).split('\n')) {
      const fields = new Map(line.split(' ').map((word) => word.split(':') as [string, string]));
      const prefix = fields.get('volume') === '1' ? '1/' : '';
      for (const [key, value] of fields) {
        if (FIELDS.includes(key)) state[prefix + key] = value;
        if (key === 'role') state[line.startsWith('exists resource') ? 'role' : 'peer-role'] = value;
      }
    }
    return state;
  }

  async is(expected: State): Promise<void> {
    expect(await this.state()).toMatchObject(expected);
  }

  becomes(expected: State): Promise<void> {
    return eventually(() => this.is(expected));
  }

  async generations(): Promise<{ current: bigint; bitmap: bigint }> {
    const uuids = (await this.adm('get-gi', `${this.name}/0`)).split(':');
    const withoutRole = (index: number): bigint => BigInt(`0x${uuids[index]}`) & ~1n;
    return { current: withoutRole(0), bitmap: withoutRole(1) };
  }

  /** Resolves once the guest has had a write acknowledged. */
  async startGuest(vm = this.name): Promise<Guest> {
    const disks = [{ name: 'root', source: { path: `/dev/drbd${this.minor()}` } }];
    const guest = await this.machines.startGuest({ vm, node: this.node.name, disks });
    await this.writes(vm);
    return guest;
  }

  async acknowledged(vm = this.name): Promise<number> {
    return (await this.machines.auditVm(vm)).acknowledgedBySite[this.node.site] ?? 0;
  }

  async writes(vm = this.name): Promise<void> {
    const before = await this.acknowledged(vm);
    await eventually(async () => expect(await this.acknowledged(vm)).toBeGreaterThan(before));
  }

  async holders(): Promise<string[]> {
    const pids = await this.must('lsfd', '-n', '-r', '-o', 'PID', '-Q', `MAJ:MIN == "147:${this.minor()}"`);
    return pids.split('\n').filter(Boolean);
  }

  demoteOnceClosed(): Promise<void> {
    return eventually(() => this.setup('secondary'));
  }

  contents(volume = 0): Promise<VolumeContents> {
    return this.machines.readVolume(this.volumeName(volume));
  }

  private get configPath(): string {
    return `/var/lib/contract/${this.name}.res`;
  }

  private config(volumeCount: number, sizeBytes: number): string {
    const path = (volume: number, kind: string): string =>
      kubeletPath({ node: this.node.name, podUid: 'pod', volume: this.volumeName(volume, kind) }, 'Block');
    const volumes = Array.from(
      { length: volumeCount },
      (_, volume) => `volume ${volume} {
        device minor ${this.minor(volume)}; disk "${path(volume, 'data')}"; meta-disk "${path(volume, 'meta')}";
        disk { size ${sizeBytes / SECTOR_BYTES}s; }
      }`,
    );
    const port = 7000 + this.number;
    return `global { usage-count no; }
      resource ${this.name} {
        net { protocol C; cram-hmac-alg sha256; shared-secret "s3cret"; timeout 20; ping-int 3; connect-int 3; ping-timeout 10; }
        disk { fencing resource-and-stonith; on-io-error detach; c-plan-ahead 0; c-min-rate 0; resync-rate 100M; }
        ${volumes.join('\n')}
        on ${this.node.name} { address ipv4 ${this.node.address}:${port}; }
        on peer { address ipv4 ${this.peerAddress}:${port}; }
      }`;
  }
}
