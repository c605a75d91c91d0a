import type { PersistentVolume } from '@site-recovery/kube';
import type { Attachment, Machines } from '../machines/machines.ts';

const isShared = ({ spec }: PersistentVolume): boolean => spec?.accessModes?.includes('ReadWriteMany') ?? false;

/** Keeps a ReadWriteOnce volume on one node at a time. Users, which are pods and VMIs, go by UID. */
export class Attachments {
  private readonly nodesByVolume = new Map<string, Map<string, string>>();
  private readonly byUser = new Map<string, Attachment[]>();

  constructor(private readonly machines: Machines) {}

  /** Takes all of the volumes or none. */
  reserve(user: string, node: string, volumes: readonly PersistentVolume[]): Attachment[] {
    for (const volume of volumes.filter((each) => !isShared(each))) {
      const holders = this.nodesByVolume.get(volume.spec?.csi?.volumeHandle ?? '');
      const other = [...(holders?.values() ?? [])].find((holder) => holder !== node);
      if (other) throw new Error(`Multi-Attach error: volume ${volume.metadata.name} is in use on ${other}`);
    }
    const attachments = volumes.flatMap(({ spec }) =>
      spec?.csi ? [{ node, podUid: user, volume: spec.csi.volumeHandle }] : [],
    );
    for (const { volume } of attachments) {
      this.nodesByVolume.set(volume, (this.nodesByVolume.get(volume) ?? new Map<string, string>()).set(user, node));
    }
    this.byUser.set(user, attachments);
    return attachments;
  }

  unreserve(user: string): void {
    for (const { volume } of this.byUser.get(user) ?? []) {
      const holders = this.nodesByVolume.get(volume);
      holders?.delete(user);
      if (holders?.size === 0) this.nodesByVolume.delete(volume);
    }
    this.byUser.delete(user);
  }

  async attach(podUid: string, node: string, volumes: readonly PersistentVolume[]): Promise<void> {
    for (const attachment of this.reserve(podUid, node, volumes)) await this.machines.attach(attachment);
  }

  async detach(podUid: string): Promise<void> {
    for (const attachment of this.byUser.get(podUid) ?? []) {
      if (this.machines.isPoweredOn(attachment.node)) await this.machines.detach(attachment);
    }
    this.unreserve(podUid);
  }
}
