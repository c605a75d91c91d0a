import { expect, test } from '@jest/globals';
import { interrupts, parseEvent, parseState } from './events.ts';

// From DRBD 8.4.11.
const FROZEN = `exists resource name:r0 role:Primary suspended:fencing write-ordering:flush
exists connection name:r0 peer-node-id:0 conn-name:peer connection:Connecting role:Unknown congested:no
exists device name:r0 volume:0 minor:0 disk:UpToDate size:65536 read:0 written:20504 al-writes:2 bm-writes:0 upper-pending:1 lower-pending:0 al-suspended:no blocked:upper
exists peer-device name:r0 peer-node-id:0 conn-name:peer volume:0 replication:Off peer-disk:DUnknown resync-suspended:no received:8 sent:4 out-of-sync:8 pending:1 unacked:0
exists -
`;

// Written after DRBD 9's manual.
const NINE = `exists resource name:r0 role:Secondary suspended:user,fencing force-io-failures:no may_promote:no promotion_score:10102
exists connection name:r0 peer-node-id:1 conn-name:b connection:Connected role:Primary
exists device name:r0 volume:0 minor:7 backing_dev:/dev/a disk:UpToDate client:no quorum:yes size:1024
exists device name:r0 volume:3 minor:8 backing_dev:/dev/b disk:Inconsistent client:no quorum:yes size:2048
exists peer-device name:r0 peer-node-id:1 conn-name:b volume:3 replication:SyncTarget peer-disk:UpToDate done:50.00 out-of-sync:1024
exists peer-device name:r0 peer-node-id:1 conn-name:b volume:0 replication:Established peer-disk:UpToDate out-of-sync:0
exists path name:r0 peer-node-id:1 conn-name:b local:ipv4:192.0.2.1:7000 peer:ipv4:192.0.2.2:7000 established:yes
exists -
`;

test('a frozen Primary is read with its sizes in bytes', () => {
  expect(parseState(FROZEN, 'r0')).toEqual({
    role: 'Primary',
    frozen: true,
    connection: 'Connecting',
    peerRole: 'Unknown',
    hasPeer: true,
    paths: [],
    volumes: [
      {
        number: 0,
        minor: 0,
        disk: 'UpToDate',
        sizeBytes: 64 << 20,
        peerDisk: 'DUnknown',
        replication: 'Off',
        outOfSyncBytes: 8192,
      },
    ],
  });
});

test("DRBD 9's paths, extra keys and list of suspensions are understood", () => {
  expect(parseState(NINE, 'r0')).toMatchObject({
    role: 'Secondary',
    frozen: true,
    peerRole: 'Primary',
    paths: [{ local: 'ipv4:192.0.2.1:7000', peer: 'ipv4:192.0.2.2:7000' }],
    volumes: [
      { number: 0, replication: 'Established' },
      { number: 3, minor: 8, replication: 'SyncTarget', outOfSyncBytes: 1 << 20 },
    ],
  });
});

test("a suspension by the user is not the fence's", () => {
  expect(parseState(FROZEN.replace('fencing', 'user'), 'r0')?.frozen).toBe(false);
});

test('a resource that is not listed is down, but a listing that was cut off says nothing', () => {
  expect(parseState(FROZEN, 'r1')).toBeUndefined();
  expect(() => parseState(FROZEN.slice(0, 200), 'r0')).toThrow('did not finish');
  expect(() => parseState('', 'r0')).toThrow('did not finish');
});

test.each([
  ['change connection name:r0 peer-node-id:0 conn-name:peer connection:NetworkFailure role:Unknown', true],
  ['change peer-device name:r0 peer-node-id:0 conn-name:peer volume:0 replication:Off peer-disk:DUnknown', true],
  ['change connection name:r0 peer-node-id:0 conn-name:peer role:Secondary', false],
  ['change resource name:r0', false],
])('"%s" interrupts replication: %s', (line, expected) => {
  expect(interrupts(parseEvent(line)!)).toBe(expected);
});
