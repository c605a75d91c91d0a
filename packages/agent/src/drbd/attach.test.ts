import { jest } from '@jest/globals';
import { attachDisk } from './attach.ts';

const target: any = { config: { major: 9, name: 'r0', volumes: [{ number: 0, minor: 7 }] }, configPath: 'r0.res' };
const listing = (disk: string) =>
  `exists resource name:r0\nexists device name:r0 volume:0 minor:7 disk:${disk}\nexists -\n`;

/** Its attach ends when it is forced to, or after the last of these readings. An empty one fails. */
async function attachThrough(readings: string[]) {
  const detaches: string[] = [];
  let [end, isLocked] = [() => {}, true];
  async function run(command: string, args: string[]) {
    if (command === 'drbdadm') await new Promise<void>((resolve) => (end = resolve));
    if (command === 'rm' && args.includes('/var/lock/drbd-147-7')) isLocked = false;
    if (args[0] === 'detach' && isLocked) return { exitCode: 20, stderr: 'the lock is held', stdout: '' };
    if (args[0] === 'detach') detaches.push(args.join(' '));
    const disk = args[0] === 'events2' ? readings.shift() : undefined;
    if (args[0] === 'detach' || readings.length === 0) end();
    return { exitCode: 0, stderr: '', stdout: disk ? listing(disk) : '' };
  }
  const outcome = attachDisk({ run } as any, target, 0, 300_000).then(() => 'attached', String);
  await jest.advanceTimersByTimeAsync(60_000);
  return { outcome: await outcome, detaches };
}

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test('an attach that stays Negotiating is ended by force, even after a reading has failed', async () => {
  expect(await attachThrough(['', ...Array(20).fill('Negotiating')])).toEqual({
    outcome: expect.stringContaining('DRBD hung as it attached volume 0'),
    detaches: ['detach 7 --force'],
  });
});

test('one that is only slow is left alone', async () => {
  const readings = [...Array(20).fill('Attaching'), ...Array(4).fill('Negotiating'), 'UpToDate'];
  expect(await attachThrough(readings)).toEqual({ outcome: 'attached', detaches: [] });
});
