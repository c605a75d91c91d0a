// DRBD 9.2.19 can wait for ever for its peer's answer while it attaches a disk. A forced detach ends the wait. It may
// drop the connection too, which then returns by itself.
import { pause } from '@site-recovery/kube';
import type { NodeHost } from '../node-host.ts';
import { NodeProblem, run } from '../node/run.ts';
import { attachCommand, forcedDetachCommand, readStateCommand, unlockCommand, type CommandTarget } from './commands.ts';
import { parseState } from './events.ts';

const LOOK_EVERY_MS = 1000;
/** An answer takes one round trip, and a lost peer is noticed sooner than this. */
const LOOKS_UNTIL_HUNG = 5;

async function hangs(host: NodeHost, name: string, volume: number, ended: AbortSignal): Promise<boolean> {
  for (let looks = 0; looks < LOOKS_UNTIL_HUNG;) {
    await pause(LOOK_EVERY_MS, ended);
    if (ended.aborted) return false;
    const state = await run(host, readStateCommand(name))
      .then((output) => parseState(output, name))
      .catch(() => undefined);
    looks = state?.volumes.find(({ number }) => number === volume)?.disk === 'Negotiating' ? looks + 1 : 0;
  }
  return !ended.aborted;
}

export async function attachDisk(
  host: NodeHost,
  target: CommandTarget,
  volume: number,
  timeoutMs: number,
): Promise<void> {
  const { major, name } = target.config;
  const ended = new AbortController();
  const attaching = run(host, attachCommand(target, volume), timeoutMs);
  const settled = Promise.allSettled([attaching]).then(() => ended.abort());
  try {
    if (major === 9 && (await hangs(host, name, volume, ended.signal))) {
      await run(host, unlockCommand(target, volume));
      await run(host, forcedDetachCommand(target, volume));
      throw new NodeProblem('CommandFailed', `DRBD hung as it attached volume ${volume}, which is being tried again.`);
    }
  } finally {
    await settled;
  }
  await attaching;
}
