import { protectionGroups } from '@site-recovery/api';
import { pause, secrets } from '@site-recovery/kube';
import { inFlight, inZone, waitFor, type RunningLab } from '../harness/standalone.ts';
import { DELAYS_MS } from '../lab/machines/model/network.ts';
import type { Estate } from './estate.ts';
import { growth, programWrites, rssMiB, secondsFor, serverWrites, total } from './meters.ts';
import { profiled } from './profile.ts';

type Measured = Record<string, number>;

const UNRELATED_SECRETS = 10_000;

const kib = (object: unknown): number => JSON.stringify(object).length / 1024;

/** Resolves to the seconds from the first request until all are Protected and in sync. */
export async function protect(lab: RunningLab, estate: Estate, size: number): Promise<number> {
  const added = await estate.growTo(size);
  return profiled(lab, `Protecting ${added.length} VMs`, () => secondsFor(() => estate.protect(added)));
}

/** Cuts cluster1 off, and leaves it so. */
export async function unplannedFailover(lab: RunningLab, estate: Estate): Promise<Measured> {
  const { size } = estate;
  const floor = await profiled(lab, `The floor for ${size}`, () => estate.floor('cluster2'));
  await lab.cut('cluster1');
  // People and their monitoring take longer than this to decide on a failover.
  await pause(DELAYS_MS.timeout + 1500 + 5 * size);
  const [writes, commands] = [await programWrites(lab), await lab.agentCommandCount()];
  const { seconds, finished } = await profiled(lab, `Unplanned failover of ${size}`, () =>
    estate.failOver('cluster2', 'unplanned'),
  );
  const request = await finished();
  return {
    [`failover${size}`]: seconds / floor,
    [`failoverSeconds${size}`]: seconds,
    [`floorSeconds${size}`]: floor,
    [`failoverWritesPerVm${size}`]: ((await programWrites(lab)) - writes) / size,
    [`failoverCommandsPerVm${size}`]: ((await lab.agentCommandCount()) - commands) / size,
    [`failoverRequestKiB${size}`]: kib(request),
    [`groupKiB${size}`]: kib(await lab.manager.get(protectionGroups, inZone('bench'))),
  };
}

export async function failBack(lab: RunningLab, estate: Estate): Promise<Measured> {
  await lab.heal('cluster1');
  await estate.untilAtRest();
  const { seconds, finished } = await profiled(lab, `Planned failback of ${estate.size}`, () =>
    estate.failOver('cluster1', 'planned'),
  );
  await finished();
  await estate.untilAtRest();
  return { [`plannedSeconds${estate.size}`]: seconds };
}

export async function thaw(lab: RunningLab, estate: Estate): Promise<Measured> {
  const { size } = estate;
  const floor = await estate.floor('cluster1');
  const untilBlocked = (until: (count: number) => boolean): Promise<number> =>
    waitFor('the guests', () => lab.blockedGuests(), { until, intervalMs: 50 });
  const sinceCut = await profiled(lab, `Link cut under ${size}`, () =>
    secondsFor(async () => {
      await lab.cut('link');
      await untilBlocked((count) => count === size);
      await untilBlocked((count) => count === 0);
    }),
  );
  // DRBD freezes once it has given up on its peer.
  const seconds = sinceCut - DELAYS_MS.timeout / 1000;
  await lab.heal('link');
  await estate.untilAtRest();
  return { [`thaw${size}`]: seconds / floor, [`thawSeconds${size}`]: seconds, [`floorSeconds${size}`]: floor };
}

/** By the minute. Every client counts, so the figures are upper bounds for our programs. */
export async function idle(lab: RunningLab, seconds: number): Promise<{ writes: number; heartbeats: number }> {
  // Lets the status and Events of the last change be written.
  await pause(5000);
  const before = await serverWrites(lab);
  await profiled(lab, `Idle for ${seconds} s`, () => pause(seconds * 1000));
  const tally = growth(before, await serverWrites(lab));
  const isHeartbeat = (key: string): boolean => key.includes(' leases ');
  return {
    writes: (total(tally, (key) => !isHeartbeat(key)) * 60) / seconds,
    heartbeats: (total(tally, isHeartbeat) * 60) / seconds,
  };
}

export function restartSeconds(lab: RunningLab): Promise<number> {
  return secondsFor(async () => {
    await lab.kill('manager');
    await lab.untilReady('manager');
  });
}

/** The most that any program grows while a site gains 10,000 Secrets of 1 KiB, in the namespace of its VMs. */
export async function growthFromSecretsMiB(lab: RunningLab): Promise<number> {
  const memory = (): Promise<number[]> =>
    Promise.all((['operator', 'manager', 'workload', 'agent'] as const).map((program) => rssMiB(lab, program)));
  const before = await memory();
  const stringData = { value: 'x'.repeat(1024) };
  await inFlight(32, Array(UNRELATED_SECRETS).keys(), (index) =>
    lab.cluster1.create(secrets, { metadata: { namespace: 'bench', name: `unrelated-${index}` }, stringData }),
  );
  return Math.max(...(await memory()).map((after, index) => after - (before[index] ?? 0)));
}
