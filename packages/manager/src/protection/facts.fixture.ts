import { LABELS, type DrbdResource, type DrbdVolume, type ProtectionZone } from '@site-recovery/api';
import type { PersistentVolumeClaim } from '@site-recovery/kube';
import { held, letGo, onFrontends, type VirtualMachine } from '@site-recovery/kubevirt';
import type { Facts, Side } from './facts.ts';
import { specFor } from './disks/resource-spec.ts';

export const MIB = 2 ** 20;

const metadata = { namespace: 'shop', name: 'db' };

const plainVm = (): VirtualMachine => ({
  metadata,
  spec: {
    runStrategy: 'Always',
    template: {
      spec: { domain: { devices: {} }, volumes: [{ name: 'root', persistentVolumeClaim: { claimName: 'db-root' } }] },
    },
  },
});

export const claimOfSize = (bytes: number, labels = {}): PersistentVolumeClaim => ({
  metadata: { ...metadata, name: 'db-root', labels },
  spec: { volumeMode: 'Block', resources: { requests: { storage: String(bytes) } } },
  status: { phase: 'Bound', capacity: { storage: String(bytes) } },
});

const volume: DrbdVolume = {
  number: 0,
  disk: 'root',
  backingClaim: 'db-root',
  volumeMode: 'Block',
  metadataBytes: 128 * MIB,
  claimBytes: 16 * MIB,
  sizeBytes: 16 * MIB,
  attach: true,
};

const sideOf = (site: Side['site'], vm: VirtualMachine, claim: PersistentVolumeClaim): Side => ({
  site,
  name: site,
  reachable: true,
  abandoned: false,
  isHeard: true,
  vm,
  claims: [claim],
  report: { placement: 'id', volumes: [{ number: 0, backingBytes: 16 * MIB, disk: 'UpToDate' }] },
});

/** A running VM that is Protected, and for which nothing is left to do. */
export function protectedFacts(): Facts {
  const vm = letGo(onFrontends(plainVm(), ['root'], { uuid: 'uuid' }, 'AnyNode'));
  const standby = held(vm, 'Standby');
  standby.metadata.labels = { ...standby.metadata.labels, [LABELS.copy]: 'true' };
  const facts: Facts = {
    request: {
      metadata: { namespace: 'dr', name: 'db' },
      spec: { sourceCluster: 'cluster1', virtualMachine: metadata },
      status: { phase: 'Protected', protectedAt: '2026-01-01T00:00:00Z' },
    } as Facts['request'],
    zone: { spec: {} } as ProtectionZone,
    assessment: { inSync: true, promoted: true, handedOver: false, redundantClaims: [] },
    active: sideOf('cluster1', vm, claimOfSize(16 * MIB)),
    replica: sideOf('cluster2', standby, claimOfSize(16 * MIB, { [LABELS.copy]: 'true' })),
  };
  facts.active.vmi = { metadata, spec: vm.spec.template.spec, status: { phase: 'Running' } };
  for (const side of [facts.active, facts.replica]) {
    const status = { mobility: 'AnyNode', conditions: [{ type: 'Placed', status: 'True' }] } as DrbdResource['status'];
    side.resource = { metadata: { ...metadata }, spec: specFor(facts, side, vm, [{ ...volume }]), status };
  }
  return facts;
}

/** The same VM, running on its plain disk, with both copies placed and measured. */
export function factsBeforeRestart(): Facts {
  const facts = protectedFacts();
  facts.request.status = { phase: 'CreatingDRBD' };
  facts.assessment = { inSync: false, promoted: false, handedOver: false, redundantClaims: [] };
  facts.active.vm = plainVm();
  facts.replica.vm = undefined;
  for (const side of [facts.active, facts.replica]) {
    side.report = { placement: 'id', volumes: [{ number: 0, backingBytes: 16 * MIB }] };
    if (side.resource) side.resource.spec.volumes = [{ ...volume, attach: false }];
  }
  return facts;
}
