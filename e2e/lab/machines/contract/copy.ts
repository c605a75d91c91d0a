import { setTimeout } from 'node:timers/promises';
import { expect } from '@jest/globals';
import type { CommandResult, NodeHost } from '@site-recovery/agent';
import { waitFor } from '../../wait-for.ts';
import {
  kubeletPath,
  type DrbdMajor,
  type Guest,
  type Machine,
  type Machines,
  type VolumeContents,
} from '../machines.ts';

export const MIB = 2 ** 20;
export const DISK_BYTES = 4 * MIB;
const SECTOR_BYTES = 512;
const PATIENCE_MS = 60_000;
const HUNG_AFTER_MS = 15_000;
const ATTACH_TRIES = 5;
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
  readonly major: DrbdMajor;
  /** How many of its volumes it has been given disks for. */
  volumeCount = 0;
  /** Takes the place of volume 0's disk. */
  dataPath?: string;
  diskOptions = '';
  /** How long an idle connection goes unchecked. */
  pingSeconds = 3;
  private readonly machines: Machines;
  private readonly number: number;
  private readonly peerAddress: string;
  private readonly nodeId: number;

  constructor(machines: Machines, major: DrbdMajor, number: number, node: Machine, peer: Machine) {
    this.major = major;
    this.nodeId = Number(node.address > peer.address);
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

  /** `drbdsetup VERB`, for volume 0. */
  async setup(verb: string, ...options: string[]): Promise<void> {
    await this.must('drbdsetup', verb, ...this.operandsOf(verb), ...options);
  }

  /** The code with which the kernel refuses a `drbdsetup` command, or undefined if it obeys. */
  async refusal(verb: string, ...options: string[]): Promise<number | undefined> {
    const { exitCode, stderr } = await this.run('drbdsetup', verb, ...this.operandsOf(verb), ...options);
    return exitCode === 0 ? undefined : Number(/\((-?\d+)\)/.exec(stderr)?.[1]);
  }

  async setFencing(policy: 'dont-care' | 'resource-and-stonith'): Promise<void> {
    await this.makePeer();
    await this.setup(this.major === 8 ? 'disk-options' : 'net-options', `--fencing=${policy}`);
  }

  async setSyncRate(...options: string[]): Promise<void> {
    await this.makePeer();
    await this.setup(this.major === 8 ? 'disk-options' : 'peer-device-options', ...options);
  }

  tryAdm(...args: string[]): Promise<CommandResult> {
    return this.run('drbdadm', '-c', this.configPath, ...args);
  }

  adm(...args: string[]): Promise<string> {
    return this.must('drbdadm', '-c', this.configPath, ...args);
  }

  async connect(...options: string[]): Promise<string> {
    await this.makePeer();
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
    this.volumeCount = Math.max(this.volumeCount, volume + 1);
    const identity = this.major === 9 ? [String(this.nodeId), '--auto-promote=no'] : [];
    await this.must('drbdsetup', 'new-resource', this.name, ...identity);
    if (`${volume === 1 ? '1/' : ''}disk` in (await this.state())) return;
    await this.must('drbdsetup', 'new-minor', this.name, this.minor(volume), String(volume));
  }

  async format(volume = 0): Promise<void> {
    await this.prepare(volume);
    await this.adm('create-md', '--force', ...(this.major === 9 ? ['--max-peers=1'] : []), `${this.name}/${volume}`);
  }

  async create(volume = 0): Promise<void> {
    await this.format(volume);
    await this.adm('attach', `${this.name}/${volume}`);
  }

  /** DRBD 9.2.19 sometimes stays Negotiating, until it is forced to let go. */
  async attachWhileConnected(): Promise<void> {
    for (let tries = 0; tries < ATTACH_TRIES; tries++) {
      const attaching = this.tryAdm('attach', `${this.name}/0`);
      const result = await Promise.race([attaching, setTimeout(HUNG_AFTER_MS, undefined, { ref: false })]);
      if (result || (await this.state()).disk !== 'Negotiating') return expect((await attaching).exitCode).toBe(0);
      await this.must('rm', '-f', `/var/lock/drbd-147-${this.minor()}`);
      await this.setup('detach', '--force');
      await attaching;
      await this.becomes({ disk: 'Diskless', connection: 'Connected' });
    }
    throw new Error(`${this.name} hung in each of ${ATTACH_TRIES} attaches`);
  }

  /** DRBD 9: `drbdmeta`, on a volume that is not attached. */
  tryMeta(volume: number, ...args: string[]): Promise<CommandResult> {
    const device = [this.minor(volume), 'v09', this.path(volume, 'meta'), 'flex-external'];
    return this.run('drbdmeta', '--force', `--node-id=${1 - this.nodeId}`, ...device, ...args);
  }

  /** Gives a Primary a second volume, whose data counts. */
  async addVolume(): Promise<void> {
    await this.format(1);
    if (this.major === 9)
      expect(await this.tryMeta(1, 'set-gi', '1234567812345678:0:0:0:1:1')).toMatchObject({ exitCode: 0 });
    await this.adm('attach', `${this.name}/1`);
    if (this.major === 8) await this.must('drbdsetup', 'primary', this.minor(1), '--force');
  }

  /** After a reboot or a `down`. */
  async reattach(sizeBytes = DISK_BYTES): Promise<void> {
    await this.prepare(0, sizeBytes);
    await this.adm('attach', `${this.name}/0`);
  }

  async promoteAlone(): Promise<void> {
    await this.setFencing('dont-care');
    await this.setup('primary');
    await this.setFencing('resource-and-stonith');
  }

  /** Ends the writes that wait on a frozen Primary. */
  flushWriters(): Promise<void> {
    return this.major === 8 ? this.setup('resume-io') : this.setup('secondary', '--force');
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
    const uuids = (await this.must('drbdsetup', 'get-gi', ...this.operandsOf('get-gi'))).split(':');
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

  private operandsOf(verb: string): string[] {
    const peer = [this.name, String(1 - this.nodeId)];
    if (this.major === 8) return [this.minor()];
    if (['primary', 'secondary'].includes(verb)) return [this.name];
    if (['net-options', 'del-path'].includes(verb)) return peer;
    return ['peer-device-options', 'get-gi'].includes(verb) ? [...peer, '0'] : [this.minor()];
  }

  private async makePeer(): Promise<void> {
    if (this.major === 8 || 'connection' in (await this.state())) return;
    for (const verb of ['new-peer', 'new-path']) await this.adm(verb, this.name);
    await this.adm('peer-device-options', `${this.name}/0`);
  }

  private path(volume: number, kind: string): string {
    return kubeletPath({ node: this.node.name, podUid: 'pod', volume: this.volumeName(volume, kind) }, 'Block');
  }

  private config(volumeCount: number, sizeBytes: number): string {
    const volumes = Array.from(
      { length: volumeCount },
      (_, volume) => `volume ${volume} {
        device minor ${this.minor(volume)}; disk "${this.dataPath ?? this.path(volume, 'data')}"; meta-disk "${this.path(volume, 'meta')}";
        disk { size ${sizeBytes / SECTOR_BYTES}s; ${this.diskOptions} }
      }`,
    );
    const port = 7000 + this.number;
    const on = (major: DrbdMajor, text: string): string => (this.major === major ? text : '');
    const fencing = 'fencing resource-and-stonith;';
    // All of a group's cases share one emulated processor, and drbdadm gives up on a command after 5 s.
    return `global { usage-count no; cmd-timeout-short 60; }
      resource ${this.name} {
        net { protocol C; cram-hmac-alg sha256; shared-secret "s3cret"; timeout 20; ping-int ${this.pingSeconds}; connect-int 3; ping-timeout 10; ${on(9, fencing)} }
        disk { ${on(8, fencing)} on-io-error detach; c-plan-ahead 0; c-min-rate 0; resync-rate 100M; }
        ${volumes.join('\n')}
        on ${this.node.name} { ${on(9, `node-id ${this.nodeId};`)} address ipv4 ${this.node.address}:${port}; }
        on peer { ${on(9, `node-id ${1 - this.nodeId};`)} address ipv4 ${this.peerAddress}:${port}; }
      }`;
  }
}
