import { expect } from '@jest/globals';
import { expectWritesOn, inSync, replicate, type Cases } from './cases.ts';
import { eventually, IN_SYNC } from './copy.ts';

const FROZEN = { role: 'Primary', suspended: 'fencing', connection: 'Connecting', 'peer-disk': 'DUnknown' };
const ALONE = { connection: 'Connecting' };

export const whenTheLinkIsCut: Cases = {
  async 'a fenced Primary freezes, and thaws by itself when its peer is back'({ a, b, faultBegins, faultEnds }) {
    await replicate(a, b);
    const guest = await a.startGuest();
    await faultBegins();
    await a.becomes(FROZEN);
    const acknowledged = await a.acknowledged();
    await b.becomes({ ...ALONE, disk: 'UpToDate' });
    expect(await b.refusal('primary')).toBe(-7);
    expect(await a.refusal('secondary')).toBe(-12);
    expect(await a.acknowledged()).toBe(acknowledged);
    await faultEnds();
    await a.becomes({ ...IN_SYNC, suspended: 'no' });
    await a.writes();
    await guest.stop();
    await expectWritesOn(a);
  },

  async 'a Primary takes back a disk that it went on without only once its peer is there'(stage) {
    const { a, b, faultBegins, faultEnds } = stage;
    await replicate(a, b);
    await a.setup('detach', '--force');
    await a.becomes({ disk: 'Diskless' });
    await (await a.startGuest()).stop();
    await faultBegins();
    await a.becomes(ALONE);
    expect((await a.tryAdm('attach', `${a.name}/0`)).stderr).toContain('(150)');
    await faultEnds();
    await a.becomes({ disk: 'Diskless', 'peer-disk': 'UpToDate' });
    await a.attachWhileConnected();
    await inSync(a, b);
    await expectWritesOn(a);
  },

  async 'a Primary that wrote alone and then lost its disk refuses the stale peer, until the disk is back'(stage) {
    const { a, b, faultBegins, faultEnds } = stage;
    await replicate(a, b);
    await faultBegins();
    await a.becomes(FROZEN);
    await a.setup('resume-io');
    await (await a.startGuest()).stop();
    await a.setup('detach', '--force');
    await a.becomes({ disk: 'Diskless' });
    await faultEnds();
    await a.becomes({ connection: 'StandAlone', disk: 'Diskless' });
    expect((await a.state())['peer-disk']).not.toBe('UpToDate');
    await b.tryAdm('disconnect', '--force', b.name);
    await a.adm('attach', `${a.name}/0`);
    // An 8.4 peer begins a generation on seeing a Primary with no disk, although it is refused and gets no write.
    await Promise.all([a.connect(), b.major === 8 ? b.connect('--discard-my-data') : b.connect()]);
    await inSync(a, b);
    await expectWritesOn(b);
  },

  async 'after resume-io the stale peer still says UpToDate, until a resync'({ a, b, faultBegins, faultEnds }) {
    await replicate(a, b);
    await faultBegins();
    await a.becomes(FROZEN);
    await a.setup('resume-io');
    await (await a.startGuest()).stop();
    await b.becomes({ ...ALONE, disk: 'UpToDate' });
    expect((await b.contents()).lastWrite).toBe(0);
    expect(Number((await a.state())['out-of-sync'])).toBeGreaterThan(0);
    expect((await a.generations()).bitmap).toBe((await b.generations()).current);
    await faultEnds();
    await inSync(a, b);
    await expectWritesOn(a);
  },

  async 'without fencing both sides write, the audit says so, and the split brain needs a loser'(stage) {
    const { machines, a, b, faultBegins, faultEnds } = stage;
    await replicate(a, b);
    for (const copy of [a, b]) await copy.setFencing('dont-care');
    const first = await a.startGuest();
    await faultBegins();
    await a.becomes({ ...ALONE, suspended: 'no' });
    await a.setFencing('resource-and-stonith');
    await a.writes();
    await b.becomes({ ...ALONE, disk: 'UpToDate' });
    await b.setup('primary');
    const second = await b.startGuest();
    await a.writes();
    await Promise.all([first.stop(), second.stop()]);
    const audit = await machines.auditVm(a.name);
    expect(audit.dualWriters).toBe(1);
    expect(audit.lost).toBeGreaterThan(0);
    await a.demoteOnceClosed();

    await faultEnds();
    // Whichever side notices first hangs up, and the other may go back to waiting.
    await eventually(async () =>
      expect([(await a.state()).connection, (await b.state()).connection]).toContain('StandAlone'),
    );
    const [mine, theirs] = [await a.generations(), await b.generations()];
    expect(mine.current).not.toBe(theirs.current);
    expect(mine.bitmap).toBe(theirs.bitmap);
    for (const copy of [a, b]) await copy.tryAdm('disconnect', '--force', copy.name);
    const winner = await b.contents();
    await Promise.all([a.connect('--discard-my-data'), b.connect()]);
    await inSync(a, b);
    expect(await a.contents()).toEqual(winner);
  },

  async 'a killed writer holds a frozen device until the thaw, and is never answered'(stage) {
    const { machines, a, b, faultBegins, faultEnds } = stage;
    await replicate(a, b);
    const guest = await a.startGuest();
    await faultBegins();
    await a.becomes(FROZEN);
    await b.disconnect('--force');
    await b.promoteAlone();
    await (await b.startGuest()).stop();

    const holders = await a.holders();
    expect(holders).toHaveLength(1);
    await a.must('kill', '-KILL', ...holders);
    expect(await a.refusal('secondary')).toBe(-12);
    await a.disconnect('--force');
    await a.flushWriters();
    expect(await guest.ended).toBe('killed');
    await a.demoteOnceClosed();
    expect(await a.holders()).toEqual([]);
    expect(await machines.auditVm(a.name)).toMatchObject({ lost: 0, dualWriters: 0 });

    await faultEnds();
    await Promise.all([a.connect('--discard-my-data'), b.connect()]);
    await inSync(a, b);
    await expectWritesOn(b);
  },

  async 'a Primary does not freeze when it loses a peer that it was still syncing'({ a, b, faultBegins, faultEnds }) {
    await Promise.all([a.create(), b.create()]);
    await a.setup('primary', '--force');
    const crawl = ['--c-max-rate=250k', '--resync-rate=40k'];
    for (const copy of [a, b]) await copy.setSyncRate(...crawl);
    await Promise.all([a.connect(), b.connect()]);
    await a.becomes({ replication: 'SyncSource' });
    await faultBegins();
    await a.becomes({ ...ALONE, suspended: 'no', 'peer-disk': 'Inconsistent' });
    await b.becomes({ ...ALONE, disk: 'Inconsistent' });
    expect(await b.refusal('primary')).toBe(-2);
    for (const copy of [a, b]) await copy.setSyncRate('--c-max-rate=100M', '--resync-rate=100M');
    await faultEnds();
    await inSync(a, b);
  },
};
