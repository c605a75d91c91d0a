import { afterAll, beforeAll, describe, test } from '@jest/globals';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Layout } from '../../layout.ts';
import { majorOf, startMachines, type DrbdKind, type Machine, type Machines } from '../index.ts';
import { compareDisks, type Cases } from './cases.ts';
import { Copy } from './copy.ts';
import { whenTheLinkIsCutOn9, whileHealthyOn9 } from './drbd9.ts';
import { whileHealthy } from './healthy.ts';
import { setUsermodeHelper, whenTheHelperIsDrbdadm } from './helper.ts';
import { whenTheLinkIsCut } from './link-cut.ts';
import { whenANodeLosesPower } from './power-loss.ts';

const SITES = ['east', 'west'] as const;

/** Acts once, when each of `count` cases has arrived or ended. */
function meetingPoint(count: number, act: () => Promise<void>): (caseName: string) => Promise<void> {
  const arrived = new Set<string>();
  let release: () => void;
  const acted = new Promise<void>((resolve) => (release = resolve)).then(act);
  return (caseName) => {
    if (arrived.add(caseName).size === count) release();
    return acted;
  };
}

/** What the lab relies on of DRBD and its node. The model and the real module must both pass. */
export function describeContract(drbd: DrbdKind): void {
  const major = majorOf(drbd);
  let machines: Machines;
  let directory: string;
  let resources = 0;
  const nodeOf = (site: string): Machine => machines.nodes.find((node) => node.site === site) as Machine;

  beforeAll(async () => {
    directory = await mkdtemp(join(tmpdir(), 'drbd-contract-'));
    machines = await startMachines({ drbd, sites: SITES, directory, logs: new Layout('contract').logs });
  });

  afterAll(async () => {
    await machines?.close();
    await rm(directory, { recursive: true });
  });

  /** A fault is slow and hits every resource, so the cases of a group run side by side and share one. */
  function group(title: string, cases: Cases, setFault: (on: boolean) => Promise<void>): void {
    describe(title, () => {
      const entries = Object.entries(cases);
      const outcomes = new Map<string, Promise<void>>();

      beforeAll(async () => {
        const [east, west] = [nodeOf(SITES[0]), nodeOf(SITES[1])];
        const begins = meetingPoint(entries.length, () => setFault(true));
        const ends = meetingPoint(entries.length, () => setFault(false));
        for (const [name, play] of entries) {
          const number = ++resources;
          const [a, b] = [new Copy(machines, major, number, east, west), new Copy(machines, major, number, west, east)];
          const stage = { machines, a, b, faultBegins: () => begins(name), faultEnds: () => ends(name) };
          const played = play(stage).then((verdict) => compareDisks(stage, verdict !== 'the disks differ'));
          outcomes.set(
            name,
            played.finally(() => begins(name).then(() => ends(name))),
          );
        }
        await Promise.allSettled(outcomes.values());
      });

      for (const [name] of entries) test(name, () => outcomes.get(name));
    });
  }

  const only9 = (cases: Cases): Cases => (major === 9 ? cases : {});
  group('while all is well', { ...whileHealthy, ...only9(whileHealthyOn9) }, () => Promise.resolve());
  group('when the link is cut', { ...whenTheLinkIsCut, ...only9(whenTheLinkIsCutOn9) }, (on) => machines.setLink(!on));
  group('when usermode_helper is drbdadm', whenTheHelperIsDrbdadm, async (on) => {
    for (const site of SITES)
      await setUsermodeHelper(machines.host(nodeOf(site).name), on ? '/sbin/drbdadm' : 'disabled');
  });
  group('when a node loses power', whenANodeLosesPower, (on) => {
    const { name } = nodeOf(SITES[0]);
    return on ? machines.powerOff(name) : machines.powerOn(name);
  });
}
