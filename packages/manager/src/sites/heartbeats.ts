import { AGENT_SILENT_AFTER_SECONDS } from '@site-recovery/api';
import { pause, type Cache, type Lease } from '@site-recovery/kube';

const CHECK_INTERVAL_MS = 1000;

/** Knows which nodes' agents are alive. A renewal counts from when it is seen, so clocks need not agree. */
export class Heartbeats {
  private readonly heardAt = new Map<string, number>();
  private readonly listeners: ((node: string) => void)[] = [];

  constructor(leases: Cache<Lease>) {
    leases.onChange((lease, old) => {
      const { holderIdentity: node, renewTime = '' } = lease?.spec ?? {};
      // At first sight there is only the agent's own clock to go by.
      const heardAt = old ? Date.now() : Math.min(Date.now(), Date.parse(renewTime));
      if (!node || renewTime === old?.spec?.renewTime || !isRecent(heardAt)) return;
      const wasLive = this.isLive(node);
      this.heardAt.set(node, heardAt);
      if (!wasLive) this.announce(node);
    });
  }

  isLive(node: string | undefined): boolean {
    return node !== undefined && this.heardAt.has(node);
  }

  /** Hears when a node's agent falls silent, and when it is back. */
  onChange(listener: (node: string) => void): void {
    this.listeners.push(listener);
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      for (const [node, heardAt] of this.heardAt) {
        if (isRecent(heardAt)) continue;
        this.heardAt.delete(node);
        this.announce(node);
      }
      await pause(CHECK_INTERVAL_MS, signal);
    }
  }

  private announce(node: string): void {
    for (const listener of this.listeners) listener(node);
  }
}

const isRecent = (heardAt: number): boolean => Date.now() - heardAt < AGENT_SILENT_AFTER_SECONDS * 1000;
