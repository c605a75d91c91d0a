import type { Memory } from '@site-recovery/arbitration';
import { jsonEqual } from '@site-recovery/kube';
import type { NodeHost } from '../node-host.ts';
import { memoryPath } from '../node/paths.ts';

/** What outlives the agent, and the node's reboots, of one placement of one DRBDResource. */
export interface Saved {
  uid: string;
  placement: string;
  memory: Memory;
  /** The disk.img behind each volume that has a loop device. */
  images: Record<number, string | undefined>;
}

export class MemoryFile {
  private readonly host: NodeHost;
  private readonly path: string;
  private known?: { saved: Saved | undefined };

  constructor(host: NodeHost, resource: string) {
    this.host = host;
    this.path = memoryPath(resource);
  }

  /** A damaged file counts as a lost one, which the protocol allows for. */
  async read(): Promise<Saved | undefined> {
    if (this.known) return this.known.saved;
    const text = (await this.host.readFile(this.path)) ?? '';
    try {
      const saved = JSON.parse(text) as Saved;
      this.known = { saved: Array.isArray(saved.memory.held) ? saved : undefined };
    } catch {
      this.known = { saved: undefined };
    }
    return this.known.saved;
  }

  async write(saved: Saved): Promise<void> {
    if (jsonEqual(saved, this.known?.saved)) return;
    // A write that fails may still have happened.
    this.known = undefined;
    await this.host.writeFile(this.path, JSON.stringify(saved));
    this.known = { saved };
  }
}
