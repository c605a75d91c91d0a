import { expect } from '@jest/globals';
import { kubeletPath } from '../machines.ts';
import { expectWritesOn, inSync, replicate, type Cases } from './cases.ts';
import { DISK_BYTES, eventually, IN_SYNC, MIB } from './copy.ts';

export const whileHealthy: Cases = {
  async 'a disk attaches only with metadata, is promoted only by force, and keeps its data'({ machines, a, b }) {
    await a.prepare();
    const disks = [{ name: 'root', source: { volume: a.volumeName() } }];
    const guest = await machines.startGuest({ vm: a.name, node: a.node.name, disks });
    await a.writes();
    await guest.stop();
    const before = await a.contents();

    expect((await a.tryAdm('attach', `${a.name}/0`)).stderr).toContain('No valid meta data found');
    await a.is({ disk: 'Diskless' });
    await Promise.all([a.create(), b.create()]);
    await a.is({ role: 'Secondary', disk: 'Inconsistent', size: String(DISK_BYTES / 1024) });
    expect((await a.tryAdm('create-md', '--force', `${a.name}/0`)).exitCode).toBe(20);
    expect(await a.refusal('primary')).toBe(-2);
    await a.setup('primary', '--force');
    await a.is({ role: 'Primary', suspended: 'no', disk: 'UpToDate' });
    await Promise.all([a.connect(), b.connect()]);
    await inSync(a, b);
    expect([await a.contents(), await b.contents()]).toEqual([before, before]);
  },

  async 'roles change hands only after the device is closed, and lose no write'({ machines, a, b }) {
    await replicate(a, b);
    const guest = await a.startGuest();
    expect(await b.refusal('primary', '--force')).toBe(-1);
    await expect(b.startGuest('intruder')).rejects.toThrow('Read-only file system');
    expect(await a.refusal('secondary')).toBe(-12);
    await guest.stop();
    await a.demoteOnceClosed();
    await b.becomes({ 'peer-role': 'Secondary' });
    await b.setup('primary');
    await (await b.startGuest()).stop();
    expect(await machines.auditVm(a.name)).toMatchObject({ lost: 0, dualWriters: 0 });
    await expectWritesOn(a);
  },

  async 'a Secondary that leaves in good order becomes Outdated, and does not freeze its Primary'({ a, b }) {
    await replicate(a, b);
    await b.must('drbdsetup', 'down', b.name);
    expect(await b.state()).toEqual({});
    await a.becomes({ connection: 'Connecting', 'peer-disk': 'Outdated', suspended: 'no' });
    await (await a.startGuest()).stop();
    await b.reattach();
    await b.is({ disk: 'Outdated' });
    await b.setFencing('dont-care');
    expect(await b.refusal('primary')).toBe(-2);
    await b.connect();
    await inSync(a, b);
    await expectWritesOn(a);
  },

  async 'a forced disconnect freezes the Primary, and events name only what changed'({ a, b }) {
    await replicate(a, b);
    const [lines, listening] = [[] as string[], new AbortController()];
    const stream = a.host.stream('drbdsetup', ['events2', a.name], (line) => lines.push(line), listening.signal);
    await eventually(() => expect(lines).toContain('exists -'));
    await b.disconnect('--force');
    await eventually(() =>
      expect(lines).toContainEqual(expect.stringMatching(/^change resource name:\w+ suspended:fencing/)),
    );
    listening.abort();
    await stream;
    await b.becomes({ connection: 'StandAlone', disk: 'UpToDate' });
    await b.connect();
    await a.becomes({ ...IN_SYNC, suspended: 'no' });
  },

  async 'a second connect fails, and a failure can print the shared secret'({ a }) {
    await a.create();
    await a.connect();
    const { exitCode, stderr } = await a.tryAdm('connect', a.name);
    expect(exitCode).toBe(10);
    expect(stderr).toContain(a.major === 8 ? '(102)' : '(125)');
    expect((await a.tryAdm(a.major === 8 ? 'connect' : 'new-peer', a.name)).stderr).toContain('--shared-secret=s3cret');
    await a.disconnect('--force');
    await a.becomes({ connection: 'StandAlone' });
    expect((await a.tryAdm('disconnect', '--force', a.name)).exitCode).toBe(a.major === 8 ? 10 : 0);
  },

  async 'a resize on the Primary grows both sides with no resync'({ machines, a, b }) {
    await replicate(a, b);
    const grown = DISK_BYTES + 2 * MIB;
    for (const copy of [a, b]) await machines.expandVolume(copy.volumeName(), 2 * DISK_BYTES);
    await a.setup('resize', `--size=${grown / 512}s`, '--assume-clean');
    for (const copy of [a, b]) await copy.becomes({ ...IN_SYNC, size: String(grown / 1024), 'out-of-sync': '0' });
    expect(await a.must('blockdev', '--getsize64', '--getss', `/dev/drbd${a.minor()}`)).toBe(`${grown}\n512`);
  },

  async 'a volume comes and goes while the other stays in sync'({ a, b }) {
    await replicate(a, b);
    await a.addVolume();
    await a.is({ ...IN_SYNC, '1/disk': 'UpToDate', '1/replication': 'Off' });
    await b.create(1);
    await a.becomes({ ...IN_SYNC, '1/replication': 'Established', '1/peer-disk': 'UpToDate' });
    if (a.major === 8) await a.must('drbdsetup', 'secondary', a.minor(1));
    for (const copy of [a, b])
      for (const verb of ['detach', 'del-minor']) await copy.must('drbdsetup', verb, copy.minor(1));
    for (const copy of [a, b]) {
      await copy.is({ ...IN_SYNC, suspended: 'no' });
      expect(await copy.state()).not.toHaveProperty(['1/disk']);
    }
  },

  async 'a Primary without its disk writes to its peer, which later resyncs it'({ machines, a, b }) {
    await replicate(a, b);
    await a.setup('detach');
    await a.becomes({ role: 'Primary', disk: 'Diskless', 'peer-disk': 'UpToDate' });
    await (await a.startGuest()).stop();
    expect((await a.contents()).lastWrite).toBe(0);
    await a.attachWhileConnected();
    await inSync(a, b);
    await expectWritesOn(a);
    expect((await machines.auditVm(a.name)).lost).toBe(0);
  },

  async 'a loop device keeps its size until it is told that its file has grown'({ machines, a }) {
    const volume = a.volumeName();
    const attachment = { node: a.node.name, podUid: 'pod', volume };
    await machines.createVolume({ site: a.node.site, name: volume, mode: 'Filesystem', sizeBytes: 4 * DISK_BYTES });
    await machines.attach(attachment);
    const image = `${kubeletPath(attachment, 'Filesystem')}/disk.img`;
    expect(await a.must('ls', '-1', '/var/lib/kubelet/pods/pod/volumes')).toBe('kubernetes.io~csi');
    expect((await a.run('stat', '-c', '%s', image)).exitCode).toBe(1);
    await a.must('truncate', `--size=>${DISK_BYTES}`, image);
    const loop = await a.must('losetup', '-f', '--show', '--direct-io=on', image);
    expect(await a.must('losetup', '-n', '-O', 'NAME', '-j', image)).toBe(loop);
    await a.must('truncate', `--size=>${2 * DISK_BYTES}`, image);
    expect(await a.must('blockdev', '--getsize64', loop)).toBe(String(DISK_BYTES));
    await a.must('losetup', '-c', loop);
    expect(await a.must('blockdev', '--getsize64', loop)).toBe(String(2 * DISK_BYTES));
    await a.must('losetup', '-d', loop);
    expect(await a.must('losetup', '-n', '-O', 'NAME', '-j', image)).toBe('');
  },

  async 'a first sync fills a sparse disk, unless the disk is attached with rs-discard-granularity'({
    machines,
    a,
    b,
  }) {
    const attachment = { node: b.node.name, podUid: 'pod', volume: b.volumeName() };
    await machines.createVolume({
      site: b.node.site,
      name: b.volumeName(),
      mode: 'Filesystem',
      sizeBytes: 4 * DISK_BYTES,
    });
    await machines.attach(attachment);
    const image = `${kubeletPath(attachment, 'Filesystem')}/disk.img`;
    await a.create();
    await a.setup('primary', '--force');
    await (await a.startGuest()).stop();
    await a.connect();
    const bytesAfterSync = async (): Promise<number> => {
      await b.must('rm', '-f', image);
      await b.must('truncate', `--size=>${DISK_BYTES}`, image);
      b.dataPath = await b.must('losetup', '-f', '--show', '--direct-io=on', image);
      await b.create();
      await b.connect();
      await inSync(b, a);
      await b.must('drbdsetup', 'down', b.name);
      await b.must('losetup', '-d', b.dataPath);
      return Number(await b.must('stat', '-c', '%b', image)) * 512;
    };
    expect(await bytesAfterSync()).toBeGreaterThanOrEqual(DISK_BYTES);
    b.diskOptions = 'rs-discard-granularity 65536; discard-zeroes-if-aligned no;';
    expect(await bytesAfterSync()).toBeLessThan(DISK_BYTES / 2);
  },

  async 'a volume restored from a snapshot holds a prefix of the write stream'({ machines, a }) {
    await a.prepare();
    const start = (vm: string, volume: string): ReturnType<typeof machines.startGuest> =>
      machines.startGuest({ vm, node: a.node.name, disks: [{ name: 'root', source: { volume } }] });
    const guest = await start(a.name, a.volumeName());
    await a.writes();
    await machines.createSnapshots([{ name: 'snapshot', volume: a.volumeName() }]);
    await a.writes();
    await guest.stop();
    await machines.createVolume({
      site: a.node.site,
      name: 'restored',
      mode: 'Block',
      sizeBytes: DISK_BYTES,
      snapshot: 'snapshot',
    });
    await (await start('copy', 'restored')).stop();
    const { origin } = await machines.auditVm('copy');
    expect(origin).toMatchObject({ vm: a.name, missingWrites: 0 });
    expect(origin?.lastWrite).toBeLessThan((await a.contents()).lastWrite);
  },
};
