import { AGENT_SCC, SCC_GROUP } from '@site-recovery/manifests';
import type { Manifest } from '../manifest.ts';
import { namespaceManifest } from '../sample-vm.ts';

const NAME = 'kubevirt-virtualmachine-validator';

/** The refusals of KubeVirt's own webhook that a change to a VM's disks or run policy can run into. */
const REFUSALS = [
  {
    expression: '!(has(object.spec.running) && has(object.spec.runStrategy))',
    message: 'spec.running and spec.runStrategy are mutually exclusive',
  },
  {
    expression: 'has(object.spec.running) || has(object.spec.runStrategy)',
    message: 'spec.runStrategy must be specified',
  },
  {
    expression: `object.spec.?dataVolumeTemplates.orValue([]).all(template,
      variables.volumes.exists(volume,
        volume.?dataVolume.?name.orValue(volume.?persistentVolumeClaim.?claimName.orValue('')) == template.metadata.name))`,
    message: 'every entry of spec.dataVolumeTemplates must be referenced by a volume',
  },
  {
    expression: `object.spec.template.spec.domain.devices.?disks.orValue([]).all(disk,
      has(disk.cdrom) || variables.volumes.exists(volume, volume.name == disk.name))`,
    message: 'every disk must have a volume of the same name',
  },
];

const ANY = { type: 'RunAsAny' };
const ALLOWED = ['HostDirVolumePlugin', 'HostIPC', 'HostNetwork', 'HostPID', 'HostPorts', 'PrivilegedContainer'];

/** What a cluster with OpenShift Virtualization has, as far as Site Recovery can tell. */
export const VIRTUALIZATION: Manifest[] = [
  {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicy',
    metadata: { name: NAME },
    spec: {
      matchConstraints: {
        resourceRules: [
          {
            apiGroups: ['kubevirt.io'],
            apiVersions: ['v1'],
            resources: ['virtualmachines'],
            operations: ['CREATE', 'UPDATE'],
          },
        ],
      },
      variables: [{ name: 'volumes', expression: 'object.spec.template.spec.?volumes.orValue([])' }],
      validations: REFUSALS,
    },
  },
  {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata: { name: NAME },
    spec: { policyName: NAME, validationActions: ['Deny'] },
  },
  namespaceManifest('kubevirt'),
  { apiVersion: 'kubevirt.io/v1', kind: 'KubeVirt', metadata: { namespace: 'kubevirt', name: 'kubevirt' }, spec: {} },
  {
    apiVersion: `${SCC_GROUP}/v1`,
    kind: 'SecurityContextConstraints',
    metadata: { name: AGENT_SCC },
    ...Object.fromEntries(ALLOWED.map((what) => [`allow${what}`, true])),
    allowedCapabilities: ['*'],
    defaultAddCapabilities: [],
    requiredDropCapabilities: [],
    priority: 0,
    readOnlyRootFilesystem: false,
    volumes: ['*'],
    runAsUser: ANY,
    seLinuxContext: ANY,
    fsGroup: ANY,
    supplementalGroups: ANY,
  },
];
