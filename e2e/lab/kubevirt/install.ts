import { AGENT_SCC, SCC_GROUP } from '@site-recovery/manifests';
import type { Manifest } from '../manifest.ts';
import { namespaceManifest } from '../sample-vm.ts';
import { KUBEVIRT_NAMESPACE } from './account.ts';

/** OpenShift Virtualization's rule, which KubeVirt itself does not have. */
const DELETE_PROTECTION = 'vm-delete-protection';

const CONFIGURATION = {
  developerConfiguration: {
    featureGates: ['HostDisk', 'HotplugVolumes', 'Sidecar', 'Snapshot', 'EnableVirtioFsStorageVolumes'],
  },
  network: { binding: { l2bridge: { domainAttachmentType: 'managedTap' } } },
};

const ANY = { type: 'RunAsAny' };
const ALLOWED = ['HostDirVolumePlugin', 'HostIPC', 'HostNetwork', 'HostPID', 'HostPorts', 'PrivilegedContainer'];

/** What a cluster with OpenShift Virtualization has, as far as Site Recovery can tell. */
export const VIRTUALIZATION: Manifest[] = [
  {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicy',
    metadata: { name: DELETE_PROTECTION },
    spec: {
      matchConstraints: {
        resourceRules: [
          { apiGroups: ['kubevirt.io'], apiVersions: ['*'], resources: ['virtualmachines'], operations: ['DELETE'] },
        ],
      },
      validations: [
        {
          expression: `!(oldObject.metadata.?labels[?'kubevirt.io/${DELETE_PROTECTION}'].orValue('') in ['true', 'True'])`,
          message: `a VM with the label kubevirt.io/${DELETE_PROTECTION} cannot be deleted`,
        },
      ],
    },
  },
  {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata: { name: DELETE_PROTECTION },
    spec: { policyName: DELETE_PROTECTION, validationActions: ['Deny'] },
  },
  namespaceManifest(KUBEVIRT_NAMESPACE),
  {
    apiVersion: 'kubevirt.io/v1',
    kind: 'KubeVirt',
    metadata: { namespace: KUBEVIRT_NAMESPACE, name: 'kubevirt' },
    spec: { configuration: CONFIGURATION, workloadUpdateStrategy: { workloadUpdateMethods: ['LiveMigrate'] } },
  },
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
