import type { KubeClient } from '../client/client.ts';
import { errorMessage, isAlreadyExists, isConflict } from '../client/errors.ts';
import { type Lease, leases } from '../objects/built-in.ts';
import { microTime } from '../objects/types.ts';
import type { Logger } from '../program/log.ts';
import { gauge } from '../program/metrics.ts';
import { pause } from './pause.ts';

const leading = gauge('leader_election_master_status', 'Whether this replica holds the lease.', ['name']);

export interface LeaseTiming {
  /** How long others wait for a silent leader. 15 unless set. */
  leaseSeconds?: number;
  /** How long the leader goes on without a renewal. Two thirds of the lease unless set. */
  renewDeadlineMs?: number;
  /** 2 s unless set. */
  retryMs?: number;
}

export interface LeaderElectionOptions extends LeaseTiming {
  client: KubeClient;
  log: Logger;
  name: string;
  namespace: string;
  /** The pod's name: a restarted container then takes its own lease back at once. */
  identity: string;
}

/** Picks one active replica. It is not a fence: a paused leader can still act late. */
export class LeaderElection {
  private readonly options: Required<LeaderElectionOptions>;
  /** Expiry is judged by how long we have seen the lease unchanged, so clocks need not agree. */
  private observed?: { lease: Lease; at: number };
  private renewedAt = 0;

  constructor(options: LeaderElectionOptions) {
    const leaseSeconds = options.leaseSeconds ?? 15;
    this.options = { leaseSeconds, renewDeadlineMs: (leaseSeconds * 2000) / 3, retryMs: 2000, ...options };
  }

  /** Resolves to true once we lead, or to false if the signal aborts first. */
  async acquire(signal: AbortSignal): Promise<boolean> {
    const { name, log, retryMs, renewDeadlineMs } = this.options;
    leading.set({ name }, 0);
    while (!signal.aborted) {
      if ((await this.claim(renewDeadlineMs / 2)) === 'ours') {
        leading.set({ name }, 1);
        log.info({ lease: name }, 'became the leader');
        return true;
      }
      await pause(retryMs / 2, signal);
    }
    return false;
  }

  /** Renews the lease until the signal aborts, and then releases it. Rejects if the lease is lost. */
  async hold(signal: AbortSignal): Promise<void> {
    const { name, retryMs, renewDeadlineMs } = this.options;
    const timeLeft = (): number => this.renewedAt + renewDeadlineMs - performance.now();
    try {
      for (await pause(retryMs, signal); !signal.aborted; await pause(Math.min(retryMs, timeLeft()), signal)) {
        if (timeLeft() <= 0) throw new Error(`lost the lease ${name}: not renewed for ${renewDeadlineMs} ms`);
        const outcome = await this.claim(Math.min(timeLeft(), renewDeadlineMs / 3));
        if (outcome === 'theirs')
          throw new Error(`lost the lease ${name} to ${this.observed?.lease.spec?.holderIdentity}`);
      }
      await this.release();
    } finally {
      leading.set({ name }, 0);
    }
  }

  private async claim(timeoutMs: number): Promise<'ours' | 'theirs' | 'unknown'> {
    const { client, log, name, namespace, identity, leaseSeconds } = this.options;
    const began = performance.now();
    try {
      const lease = await client.get(leases, { name, namespace }, { timeoutMs });
      if (lease && this.isHeldByAnother(lease)) return 'theirs';
      const now = microTime();
      const ours = lease?.spec?.holderIdentity === identity;
      const spec = {
        holderIdentity: identity,
        leaseDurationSeconds: leaseSeconds,
        renewTime: now,
        acquireTime: ours ? lease.spec?.acquireTime : now,
        leaseTransitions: (lease?.spec?.leaseTransitions ?? 0) + (lease && !ours ? 1 : 0),
      };
      const options = { timeoutMs: began + timeoutMs - performance.now() };
      if (lease) await client.replace(leases, { ...lease, spec }, options);
      else await client.create(leases, { metadata: { name, namespace }, spec }, options);
      this.renewedAt = began;
      return 'ours';
    } catch (error) {
      const raced = isConflict(error) || isAlreadyExists(error);
      log[raced ? 'debug' : 'warn']({ lease: name, cause: errorMessage(error) }, 'cannot claim the lease');
      return 'unknown';
    }
  }

  private isHeldByAnother(lease: Lease): boolean {
    const { holderIdentity, renewTime, leaseDurationSeconds = this.options.leaseSeconds } = lease.spec ?? {};
    const seen = this.observed?.lease.spec;
    if (!this.observed || seen?.holderIdentity !== holderIdentity || seen?.renewTime !== renewTime) {
      this.observed = { lease, at: performance.now() };
    }
    if (!holderIdentity || holderIdentity === this.options.identity) return false;
    return performance.now() - this.observed.at < leaseDurationSeconds * 1000;
  }

  private async release(): Promise<void> {
    const { client, log, name, namespace, identity, retryMs } = this.options;
    try {
      const lease = await client.get(leases, { name, namespace }, { timeoutMs: retryMs });
      if (lease?.spec?.holderIdentity !== identity) return;
      await client.replace(
        leases,
        { ...lease, spec: { ...lease.spec, holderIdentity: undefined } },
        { timeoutMs: retryMs },
      );
    } catch (error) {
      log.warn({ lease: name, cause: errorMessage(error) }, 'cannot release the lease; it will expire');
    }
  }
}
