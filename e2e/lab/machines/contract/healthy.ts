import { expect } from '@jest/globals';
import { kubeletPath } from '../machines.ts';
import { expectSameData, inSync, replicate, type Cases } from './cases.ts';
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
    await a.is({ disk: 'Diskless', connection: 'StandAlone' });
    await Promise.all([a.create(), b.create()]);
    await a.is({ role: 'Secondary', disk: 'Inconsistent', size: String(DISK_BYTES / 1024) });
    expect((await a.tryAdm('create-md', '--force', `${a.name}/0`)).exitCode).toBe(20);
    expect(await a.refusal('primary')).toBe(-2);
    await a.setup('primary', '--force');
    await a.is({ role: 'Primary', suspended: 'no', disk: 'UpToDate', 'peer-disk': 'Outdated' });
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
    await expectSameData(a, b);
  },

  async 'a Secondary that leaves in good order becomes Outdated, and does not freeze its Primary'({ a, b }) {
    await replicate(a, b);
    await b.must('drbdsetup', 'down', b.name);
    expect(await b.state()).toEqual({});
    await a.becomes({ connection: 'Connecting', 'peer-disk': 'Outdated', suspended: 'no' });
    await (await a.startGuest()).stop();
    await b.reattach();
    await b.is({ disk: 'Outdated' });
    await b.setup('disk-options', '--fencing=dont-care');
    expect(await b.refusal('primary')).toBe(-2);
    await b.connect();
    await inSync(a, b);
    await expectSameData(a, b);
  },

  async 'a forced disconnect freezes the Primary, and events name only what changed'({ a, b }) {
    await replicate(a, b);
    const [lines, listening] = [[] as string[], new AbortController()];
    const stream = a.host.stream('drbdsetup', ['events2', a.name], (line) => lines.push(line), listening.signal);
    await eventually(() => expect(lines).toContain('exists -'));
    await b.disconnect('--force');
    await eventually(() => expect(lines).toContain(`change resource name:${a.name} suspended:fencing`));
    listening.abort();
    await stream;
    await b.is({ connection: 'StandAlone', disk: 'UpToDate' });
    await b.connect();
    await a.becomes({ ...IN_SYNC, suspended: 'no' });
  },

  async 'a second connect fails, and prints the shared secret'({ a }) {
    await a.create();
    await a.connect();
    const { exitCode, stderr } = await a.tryAdm('connect', a.name);
    expect(exitCode).toBe(10);
    expect(stderr).toMatch(/\(102\).*--shared-secret=s3cret/s);
    await a.disconnect('--force');
    await a.becomes({ connection: 'StandAlone' });
    expect((await a.tryAdm('disconnect', '--force', a.name)).stderr).toContain('unknown connection');
  },

  async 'a resize on the Primary grows both sides with no resync'({ machines, a, b }) {
    await replicate(a, b);
    const grown = DISK_BYTES + 2 * MIB;
    for (const copy of [a, b]) await machines.expandVolume(copy.volumeName(), 2 * DISK_BYTES);
    await a.setup('resize', `--size=${grown / 512}s`, '--assume-clean');
    for (const copy of [a, b]) await copy.becomes({ ...IN_SYNC, size: String(grown / 1024), 'out-of-sync': '0' });
    expect(await a.must('blockdev', '--getsize64', `/dev/drbd${a.minor()}`)).toBe(String(grown));
  },

  async 'a volume comes and goes while the other stays in sync'({ a, b }) {
    await replicate(a, b);
    await a.create(1);
    await a.must('drbdsetup', 'primary', a.minor(1), '--force');
    await a.is({ ...IN_SYNC, '1/disk': 'UpToDate', '1/replication': 'Off' });
    await b.create(1);
    await a.becomes({ ...IN_SYNC, '1/replication': 'Established', '1/peer-disk': 'UpToDate' });
    for (const verb of ['secondary', 'detach', 'del-minor']) await a.must('drbdsetup', verb, a.minor(1));
    for (const verb of ['detach', 'del-minor']) await b.must('drbdsetup', verb, b.minor(1));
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
    await a.adm('attach', `${a.name}/0`);
    await inSync(a, b);
    await expectSameData(a, b);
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
