import type { VirtualMachine } from './types.ts';

/** A running VM with a claim, a templated DataVolume, a cloud-init Secret and a secondary network. */
export const sampleVm = (): VirtualMachine => ({
  metadata: { namespace: 'shop', name: 'db', labels: { team: 'shop' } },
  spec: {
    runStrategy: 'Always',
    dataVolumeTemplates: [{ metadata: { name: 'db-root' }, spec: { storage: { storageClassName: 'gold' } } }],
    template: {
      spec: {
        evictionStrategy: 'LiveMigrate',
        domain: { devices: { interfaces: [{ name: 'lan', bridge: {} }] } },
        networks: [{ name: 'lan', multus: { networkName: 'vlan10' } }],
        volumes: [
          { name: 'root', dataVolume: { name: 'db-root' } },
          { name: 'data', persistentVolumeClaim: { claimName: 'db-data', hotpluggable: true } },
          { name: 'init', cloudInitNoCloud: { secretRef: { name: 'db-init' } } },
        ],
      },
    },
  },
});
