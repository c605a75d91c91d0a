import {
  frontendDevicePath,
  type ClusterId,
  type DrbdResource,
  type DrbdVolume,
  type Placement,
  type ReplicaReport,
} from '@site-recovery/api';
import type { Logger, Stored } from '@site-recovery/kube';
import { Copy } from '../../../packages/agent/src/copies/copy.ts';
import { resourceName } from '../../../packages/agent/src/node/paths.ts';
import { surveyNode } from '../../../packages/agent/src/node/survey.ts';
import type { Guest, Machine, Machines } from '../../lab/machines/machines.ts';
import { volumeNumbered } from '../site.ts';
import type { Interrupter } from './interrupter.ts';

const MIB = 2 ** 20;
export const SIZE_BYTES = 2 * MIB;
const VM = { namespace: 'shop', name: 'vm' };
const UID = 'uid';

const silent = { info: () => undefined, warn: () => undefined } as unknown as Logger;

/** One site with no Kubernetes: a DRBDResource as plain data, and the agent's own code running commands on a node. */
export class AgentSite {
  spec: DrbdResource['spec'];
  placement: Placement;
  report?: ReplicaReport;
  deleting = false;
  /** Its DRBDResource no longer exists. */
  gone = false;
  cleared = false;
  /** From the manager. */
  reachable = true;
  readonly node: Machine;
  readonly interrupter: Interrupter;
  private readonly machines: Machines;
  private agent?: Copy;

  constructor(site: ClusterId, machines: Machines, interrupter: Interrupter) {
    this.machines = machines;
    this.interrupter = interrupter;
    this.node = machines.nodes.find((node) => node.site === site) as Machine;
    this.spec = { request: VM, site, onPeerLoss: 'Arbitrate', volumes: [] };
    this.placement = { id: site, node: this.node.name, port: 7000, volumes: [] };
  }

  volumeName(number: number, kind = 'data'): string {
    return `${this.node.site}-${number}-${kind}`;
  }

  async addVolume(number: number, volumeMode: DrbdVolume['volumeMode'], seed: boolean): Promise<void> {
    const [backingVolume, metadataVolume] = [this.volumeName(number), this.volumeName(number, 'meta')];
    const { site } = this.node;
    await this.machines.createVolume({ site, name: backingVolume, mode: volumeMode, sizeBytes: SIZE_BYTES });
    await this.machines.createVolume({ site, name: metadataVolume, mode: 'Block', sizeBytes: MIB });
    const volume = { ...volumeNumbered(number, seed), volumeMode, claimBytes: SIZE_BYTES, sizeBytes: SIZE_BYTES };
    this.placement.volumes.push({
      number,
      disk: volume.disk,
      minor: 100 + number,
      holderUid: 'pod',
      backingVolume,
      metadataVolume,
    });
    await this.mount(number);
    this.editVolumes((volumes) => [...volumes, volume]);
  }

  editVolumes(edit: (volumes: DrbdVolume[]) => DrbdVolume[]): void {
    this.spec = { ...this.spec, volumes: edit(this.spec.volumes) };
  }

  async reboot(): Promise<void> {
    await this.machines.powerOff(this.node.name);
    await this.machines.powerOn(this.node.name);
    for (const { number } of this.spec.volumes) await this.mount(number);
    this.agent = this.report = undefined;
  }

  startGuest(): Promise<Guest> {
    const disks = this.spec.volumes.map(({ disk, number }) => ({
      name: disk,
      source: { path: frontendDevicePath(UID, number) },
    }));
    return this.machines.startGuest({ vm: VM.name, node: this.node.name, disks });
  }

  /** One reconcile. After a mishap the next is a new agent's, which has no failure to wait out. */
  async reconcile(): Promise<void> {
    const { strikes } = this.interrupter;
    const metadata = { ...VM, uid: UID, deletionTimestamp: this.deleting ? 'now' : undefined };
    const resource = { metadata, spec: this.spec, status: { replica: this.report } } as Stored<DrbdResource>;
    try {
      this.agent ??= await this.startAgent();
      if (this.gone) await this.agent.clear();
      else this.report = (await this.agent.converge({ resource, placement: this.placement })).report;
      this.cleared = this.gone;
    } catch (error) {
      if (this.interrupter.strikes === strikes) throw error;
    }
    if (this.interrupter.strikes !== strikes) this.agent = undefined;
  }

  private async startAgent(): Promise<Copy> {
    const host = this.interrupter.lend(this.machines.host(this.node.name));
    const node = await surveyNode(host, { hostIp: this.node.address, replicationCidr: undefined });
    return new Copy(resourceName(VM), node, () => Promise.resolve('secret'), silent);
  }

  private async mount(number: number): Promise<void> {
    for (const kind of ['data', 'meta']) {
      await this.machines.attach({ node: this.node.name, podUid: 'pod', volume: this.volumeName(number, kind) });
    }
  }
}
