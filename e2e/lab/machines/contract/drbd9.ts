// Where DRBD 9 differs from 8.4.
import { expect } from '@jest/globals';
import { inSync, replicate, strandAWrite, type Cases } from './cases.ts';
import { eventually } from './copy.ts';

export const whileHealthyOn9: Cases = {
  async 'a peer connects only with a path, and neither can be made twice'({ a, b }) {
    const failure = async (verb: string): Promise<string> => (await a.tryAdm(verb, a.name)).stderr;
    const paths = async (): Promise<string[][]> =>
      [...(await a.must('drbdsetup', 'events2', '--now', a.name)).matchAll(/ local:(\S+) peer:(\S+)/g)].map((found) =>
        found.slice(1),
      );
    await Promise.all([a.create(), b.create()]);
    await a.setup('primary', '--force');
    expect(await a.state()).not.toHaveProperty('connection');
    await a.adm('new-peer', a.name);
    await a.is({ connection: 'StandAlone' });
    expect(await failure('new-peer')).toContain('(162)');
    expect(await failure('connect')).toContain('(162)');
    await a.adm('new-path', a.name);
    expect(await failure('new-path')).toContain('(173)');
    await a.setup('del-path', ...(await paths()).flat());
    expect(await paths()).toEqual([]);
    for (const verb of ['net-options', 'new-path']) await a.adm(verb, a.name);
    await Promise.all([a.connect(), b.connect()]);
    await inSync(a, b);
  },

  async 'a new volume of a Primary cannot be forced'({ a, b }) {
    await replicate(a, b);
    await a.prepare(1);
    expect((await a.run('drbdsetup', 'new-minor', a.name, a.minor(1), '1')).stderr).toContain('(161)');
    expect((await a.tryMeta(1, 'get-gi')).exitCode).toBe(1);
    await a.format(1);
    expect((await a.tryMeta(1, 'get-gi')).stdout).toMatch(/^0000000000000004:/);
    await a.adm('attach', `${a.name}/1`);
    await a.setup('primary', '--force');
    await a.is({ role: 'Primary', '1/disk': 'Inconsistent' });
  },

  async 'a Primary lets go of a disk that its peer lacks only by force'({ a, b }) {
    await replicate(a, b);
    await a.addVolume();
    expect((await a.run('drbdsetup', 'detach', a.minor(1))).stderr).toContain('(-2)');
    await a.must('drbdsetup', 'detach', a.minor(1), '--force');
    await eventually(() => a.must('drbdsetup', 'del-minor', a.minor(1)));
    await (await a.startGuest()).stop();
  },

  async 'a replica that loses its Primary is Consistent for a moment, and force does not get it past fencing'({
    a,
    b,
  }) {
    await replicate(a, b);
    const [lines, listening] = [[] as string[], new AbortController()];
    const stream = b.host.stream('drbdsetup', ['events2', b.name], (line) => lines.push(line), listening.signal);
    await eventually(() => expect(lines).toContain('exists -'));
    await a.disconnect('--force');
    await eventually(() => expect(lines.join('\n')).toMatch(/ disk:Consistent.*change device [^\n]* disk:UpToDate/s));
    listening.abort();
    await stream;
    expect(await b.refusal('primary', '--force')).toBe(-7);
  },
};

export const whenTheLinkIsCutOn9: Cases = {
  async 'a promotion starts no generation, so a write in flight leaves two UpToDate disks that differ'(stage) {
    const { a, b, faultEnds } = stage;
    const guest = await strandAWrite(stage);
    await b.promoteAlone();
    await a.flushWriters();
    await guest.ended;
    await a.is({ role: 'Secondary', suspended: 'fencing' });
    expect(await b.generations()).toEqual(await a.generations());
    await faultEnds();
    await Promise.all([a.connect('--discard-my-data'), b.connect()]);
    await inSync(a, b);
    await a.becomes({ suspended: 'no', 'out-of-sync': '0' });
    return 'the disks differ';
  },

  async 'resume-io after a promotion starts the generation, once'(stage) {
    const { a, b, faultEnds } = stage;
    await strandAWrite(stage);
    await b.promoteAlone();
    await b.setup('resume-io');
    const generations = await b.generations();
    expect(generations.bitmap).toBe((await a.generations()).current);
    await b.setup('resume-io');
    expect(await b.generations()).toEqual(generations);
    await a.flushWriters();
    await faultEnds();
    await Promise.all([a.connect('--discard-my-data'), b.connect()]);
    await inSync(a, b);
  },

  async 'new-current-uuid on a frozen Primary has its write in flight synced, and does not thaw it'(stage) {
    const { a, b, faultEnds } = stage;
    await strandAWrite(stage);
    await a.setup('new-current-uuid');
    await a.is({ suspended: 'fencing' });
    expect((await a.generations()).bitmap).toBe((await b.generations()).current);
    await a.flushWriters();
    await faultEnds();
    await Promise.all([a.connect(), b.connect()]);
    await inSync(a, b);
  },

  async 'a Primary that has lost its disk fails its writes, and does not freeze'({ a, b, faultBegins, faultEnds }) {
    await replicate(a, b);
    await a.setup('detach', '--force');
    await a.becomes({ disk: 'Diskless' });
    const guest = await a.startGuest();
    await faultBegins();
    expect(await guest.ended).toBe('io-error');
    await a.becomes({ connection: 'Connecting', suspended: 'no' });
    await faultEnds();
    await a.becomes({ 'peer-disk': 'UpToDate' });
    return 'the disks differ';
  },
};
