import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { CHECKOUT } from './layout.ts';

export interface Crd {
  apiVersion: string;
  kind: string;
  metadata: { name: string; annotations?: Record<string, string> };
  spec: { group: string } & Record<string, unknown>;
}

interface Outline {
  /** `group/version`. */
  api: string;
  kind: string;
  plural?: string;
  shortNames?: string[];
  clusterScoped?: boolean;
  hasStatus?: boolean;
  columns?: Record<string, string>;
}

const KUBEVIRT = 'kubevirt.io/v1';
const INSTANCETYPE = 'instancetype.kubevirt.io/v1beta1';
const SNAPSHOT = 'snapshot.storage.k8s.io/v1';
const READY = ".status.conditions[?(@.type=='Ready')].status";

const OUTLINES: Outline[] = [
  { api: KUBEVIRT, kind: 'KubeVirt', shortNames: ['kv'], hasStatus: true },
  {
    api: KUBEVIRT,
    kind: 'VirtualMachine',
    shortNames: ['vm', 'vms'],
    hasStatus: true,
    columns: { Status: '.status.printableStatus', Ready: READY },
  },
  {
    api: KUBEVIRT,
    kind: 'VirtualMachineInstance',
    shortNames: ['vmi', 'vmis'],
    columns: { Phase: '.status.phase', NodeName: '.status.nodeName', Ready: READY },
  },
  { api: INSTANCETYPE, kind: 'VirtualMachineInstancetype' },
  { api: INSTANCETYPE, kind: 'VirtualMachineClusterInstancetype', clusterScoped: true },
  { api: INSTANCETYPE, kind: 'VirtualMachinePreference' },
  { api: INSTANCETYPE, kind: 'VirtualMachineClusterPreference', clusterScoped: true },
  {
    api: 'cdi.kubevirt.io/v1beta1',
    kind: 'DataVolume',
    shortNames: ['dv'],
    hasStatus: true,
    columns: { Phase: '.status.phase' },
  },
  { api: 'k8s.cni.cncf.io/v1', kind: 'NetworkAttachmentDefinition', plural: 'network-attachment-definitions' },
  { api: SNAPSHOT, kind: 'VolumeSnapshot', shortNames: ['vs'], hasStatus: true },
  { api: SNAPSHOT, kind: 'VolumeSnapshotContent', clusterScoped: true, hasStatus: true },
  { api: SNAPSHOT, kind: 'VolumeSnapshotClass', plural: 'volumesnapshotclasses', clusterScoped: true },
  {
    api: 'security.openshift.io/v1',
    kind: 'SecurityContextConstraints',
    plural: 'securitycontextconstraints',
    clusterScoped: true,
  },
  { api: 'monitoring.coreos.com/v1', kind: 'ServiceMonitor' },
  { api: 'monitoring.coreos.com/v1', kind: 'PrometheusRule' },
];

const MANAGER_GROUPS = ['monitoring.coreos.com', 'operators.coreos.com'];

/** The CRDs in the folder LAB_CRDS, or else outlines that take any field. OLM and monitoring go to the manager cluster. */
export function thirdPartyCrds(cluster: 'manager' | 'site', folder = process.env.LAB_CRDS): Crd[] {
  const crds = folder ? readCrds(resolve(CHECKOUT, folder)) : OUTLINES.map(crdOfOutline);
  return crds.filter((crd) => MANAGER_GROUPS.includes(crd.spec.group) === (cluster === 'manager'));
}

function readCrds(folder: string): Crd[] {
  const crds = readdirSync(folder)
    .filter((file) => /\.(json|ya?ml)$/.test(file))
    .flatMap((file) => {
      const text = new TextDecoder().decode(readFileSync(join(folder, file)));
      const documents = file.endsWith('.json')
        ? [JSON.parse(text) as unknown]
        : parseAllDocuments(text).map((document) => document.toJS() as unknown);
      return documents as (Crd | null)[];
    })
    .filter((document): document is Crd => document?.kind === 'CustomResourceDefinition');
  if (crds.length === 0) throw new Error(`LAB_CRDS names ${folder}, which holds no CustomResourceDefinition`);
  return crds;
}

export function crdOfOutline({
  api,
  kind,
  shortNames,
  clusterScoped,
  hasStatus,
  columns = {},
  ...outline
}: Outline): Crd {
  const [group = '', version] = api.split('/');
  const plural = outline.plural ?? `${kind.toLowerCase()}s`;
  const approval = { 'api-approved.kubernetes.io': 'unapproved, a stand-in for tests' };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, annotations: group.endsWith('.k8s.io') ? approval : {} },
    spec: {
      group,
      names: { kind, plural, shortNames },
      scope: clusterScoped ? 'Cluster' : 'Namespaced',
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: hasStatus ? { status: {} } : undefined,
          schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
          additionalPrinterColumns: Object.entries(columns).map(([name, jsonPath]) => ({
            name,
            jsonPath,
            type: 'string',
          })),
        },
      ],
    },
  };
}
