// KubeVirt's own example VMs, from the folder `examples` in LAB_KUBEVIRT if there is one.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { claimManifest, STORAGE_DRIVER, type Manifest } from '../harness/standalone.ts';
import { addDisk } from '../lab/kubevirt/contract/stage.ts';
import { sidecarsOf } from '../lab/kubevirt/controller/pod-manifests.ts';
import { claimBehind, type VmManifest } from '../lab/kubevirt/objects.ts';
import { kubevirtFolder } from '../lab/kubevirt/real/folder.ts';
import type { Specimen } from './specimen.ts';

function readAll(folder: string): Manifest[] {
  return readdirSync(folder)
    .filter((file) => file.endsWith('.yaml'))
    .flatMap((file) => parseAllDocuments(readFileSync(join(folder, file), 'utf8')))
    .flatMap((document) => (document.toJS() as Manifest | null) ?? []);
}

/** Makes the least change without which KubeVirt or Site Recovery would refuse the VM, and says what it was. */
function amend(vm: VmManifest): string[] {
  const { instancetype, template } = vm.spec;
  const changes: string[] = [];
  if (!template.spec.volumes?.some(claimBehind)) {
    addDisk(vm, { name: 'data', persistentVolumeClaim: { claimName: 'data' } });
    changes.push('given a disk on a claim');
  }
  if (instancetype && template.spec.domain.memory) {
    delete template.spec.domain.memory;
    changes.push('without the memory that conflicts with its instancetype');
  }
  return changes;
}

function specimenOf(vm: VmManifest, all: Manifest[]): Specimen {
  const title = [`KubeVirt's ${vm.metadata.name}`, ...amend(vm)].join(', ');
  const namespace = (vm.metadata.namespace = vm.metadata.name);
  const { instancetype, preference, template, dataVolumeTemplates = [] } = vm.spec;
  const references = [
    instancetype && { kind: 'VirtualMachineClusterInstancetype', ...instancetype },
    preference && { kind: 'VirtualMachineClusterPreference', ...preference },
    { kind: 'PriorityClass', name: template.spec.priorityClassName },
  ];
  const named = all.filter(({ kind, metadata }) =>
    references.some((reference) => reference?.kind === kind && reference.name === metadata.name),
  );
  const isClusterWide = ({ kind }: Manifest): boolean => /Cluster|PriorityClass/.test(kind);
  const claims = (template.spec.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
  const scripts = sidecarsOf(template).flatMap(({ configMap }) => configMap?.name ?? []);
  const classes = dataVolumeTemplates.flatMap(({ spec }) => (spec.pvc ?? spec.storage)?.storageClassName ?? []);
  return {
    title,
    vm,
    companions: [
      ...named
        .filter((object) => !isClusterWide(object))
        .map((object) => ({ ...object, metadata: { ...object.metadata, namespace } })),
      ...claims.map((name) => claimManifest({ namespace, name })),
      ...scripts.map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name } })),
    ],
    onBothSites: [
      ...named.filter(isClusterWide),
      ...classes.map((name) => {
        return {
          apiVersion: 'storage.k8s.io/v1',
          kind: 'StorageClass',
          metadata: { name },
          provisioner: STORAGE_DRIVER,
        };
      }),
    ],
  };
}

export function kubevirtExamples(): Specimen[] {
  const folder = join(kubevirtFolder(), 'examples');
  if (!existsSync(folder)) return [];
  const all = readAll(folder);
  const vms = all.filter(({ kind }) => kind === 'VirtualMachine') as unknown as VmManifest[];
  if (vms.length === 0) throw new Error(`${folder} holds no VirtualMachine`);
  return vms.map((vm) => specimenOf(vm, all));
}
