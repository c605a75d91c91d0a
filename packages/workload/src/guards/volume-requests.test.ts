import { frontendClaimName } from '@site-recovery/api';
import { asRequested, requestsOf, requestsOnFrontends } from './volume-requests.ts';

const vm = (volumes, ...volumeRequests): any => ({
  metadata: { name: 'db' },
  spec: { template: { spec: { volumes } } },
  status: { volumeRequests },
});

describe.each([
  { persistentVolumeClaim: { claimName: 'data', hotpluggable: true, readOnly: true } },
  { dataVolume: { name: 'data', hotpluggable: true } },
])('a request for %j', (volumeSource) => {
  const asked = vm([], { addVolumeOptions: { name: 'extra', volumeSource } });

  test('names the frontend, and gives its own source back when KubeVirt adds it to the VM', () => {
    const stored = requestsOnFrontends(asked, vm([]), () => true);
    const { persistentVolumeClaim } = requestsOf(stored)[0].addVolumeOptions.volumeSource;
    expect(persistentVolumeClaim).toMatchObject({ claimName: frontendClaimName('db', 'extra'), hotpluggable: true });
    expect(asRequested(vm([{ name: 'extra', persistentVolumeClaim }]), stored).spec.template.spec.volumes).toEqual([
      { name: 'extra', ...volumeSource },
    ]);
    expect(requestsOnFrontends(stored, vm([]), () => true)).toEqual(stored);
  });

  test('is left alone if the disk is not to be replicated', () => {
    expect(requestsOnFrontends(asked, vm([]), () => false)).toEqual(asked);
  });
});
