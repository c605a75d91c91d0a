import { frontendClaimName, metadataClaimName } from '@site-recovery/api';
import { describeErrors } from '@site-recovery/rules';
import { claimUseErrors, newUses } from './claim-users.ts';
import { hotPlugErrors, volumeRequestErrors } from './hot-plug.ts';

const claim = (name: string, claimName: string) => ({ name, persistentVolumeClaim: { claimName } });
const vm = (volumeRequests: object[] = [], volumes: object[] = []): any => ({
  metadata: { name: 'vm' },
  spec: { template: { spec: { volumes } } },
  status: { volumeRequests },
});
const resource = (spec = {}): any => ({
  metadata: { name: 'vm' },
  spec: {
    request: { namespace: 'dr', name: 'shop-vm' },
    site: 'cluster1',
    disks: [{ name: 'data' }, { name: 'scratch', policy: 'Exclude' }],
    volumes: [
      { disk: 'root', backingClaim: 'vm-root', attach: true },
      { disk: 'fresh', backingClaim: 'vm-fresh', attach: false },
    ],
    ...spec,
  },
});
const add = (name: string) => ({ addVolumeOptions: { name, volumeSource: { dataVolume: { name } } } });
const remove = (name: string) => ({ removeVolumeOptions: { name } });
const saying = (text: string) => (text ? expect.stringContaining(text) : '');

test.each([
  [add('data'), 'cluster1', ''],
  [add('scratch'), 'cluster1', ''],
  [remove('root'), 'cluster1', ''],
  [add('other'), 'cluster1', 'disk "other" would not be replicated'],
  [add('root'), 'cluster1', 'is still replicated'],
  [add('data'), 'cluster2', 'change the disks where it is active'],
  [remove('root'), 'cluster2', 'change the disks where it is active'],
])('the request %j, to a VM that is active on %s, gives %j', (request, active, refusal) => {
  const errors = volumeRequestErrors(vm([request]), vm(), resource({ record: { active } }));
  expect(describeErrors(errors)).toEqual(saying(refusal));
});

test('a request that is there already holds up no other', () => {
  expect(volumeRequestErrors(vm([add('other'), add('data')]), vm([add('other')]), resource())).toEqual([]);
});

test.each([
  [claim('scratch', 'any'), vm(), ''],
  [claim('root', frontendClaimName('vm', 'root')), vm(), ''],
  [{ name: 'dump', memoryDump: { claimName: 'dump' } }, vm(), ''],
  [claim('data', 'data'), vm([add('data')]), ''],
  [claim('data', 'data'), vm([], [claim('data', 'data')]), ''],
  [claim('data', 'data'), vm(), 'only the running VMI would have it'],
  [claim('other', 'other'), vm(), 'first list it'],
  [claim('root', 'other'), vm(), 'replicated from another claim'],
])('plugging %j into the running VMI (%#)', (volume, owner, refusal) => {
  expect(describeErrors(hotPlugErrors(newUses('volumes', [volume]), owner, resource()))).toEqual(saying(refusal));
});

test.each([
  [claim('root', frontendClaimName('vm', 'root')), 'vm', false],
  [claim('fresh', 'vm-fresh'), 'vm', false],
  [claim('root', 'unrelated'), 'late', false],
  [claim('root', 'vm-root'), 'vm', true],
  [claim('twice', frontendClaimName('vm', 'root')), 'vm', true],
  [claim('fresh', 'vm-fresh'), 'late', true],
  [claim('root', frontendClaimName('vm', 'root')), 'late', true],
  [claim('root', metadataClaimName('vm', 'root')), 'vm', true],
  [{ name: 'base', ephemeral: { persistentVolumeClaim: { claimName: 'vm-root' } } }, 'late', true],
  [{ name: 'root', dataVolume: { name: 'vm-root' } }, undefined, true],
])('the volume %j of %s is refused: %s', (volume, user, isRefused) => {
  expect(claimUseErrors(newUses('volumes', [volume]), [resource()], user)).toHaveLength(Number(isRefused));
});
