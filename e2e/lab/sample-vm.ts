import type { Manifest } from './manifest.ts';
import { AGENT_ANNOTATION, BOOT_ANNOTATION, LINGER_ANNOTATION, SERVE_ANNOTATION } from './options.ts';

export interface VmName {
  namespace: string;
  name: string;
}

export interface ClaimOptions {
  size?: string;
  volumeMode?: 'Block' | 'Filesystem';
  storageClassName?: string;
  /** ReadWriteMany, which a VM needs in order to migrate. */
  shared?: boolean;
}

export interface VmOptions extends ClaimOptions {
  /** How many disks. Disk `diskN` is the claim `<vm>-diskN`, from 0. */
  disks?: number;
  runStrategy?: string;
  labels?: Record<string, string>;
  /** What the guest serves, such as `tcp:5432,http:8080`. */
  serve?: string;
  bootMs?: number | 'never';
  guestAgent?: boolean;
  lingerMs?: number;
  /** Fields to set in the template's spec. */
  instanceSpec?: Record<string, unknown>;
}

export function namespaceManifest(name: string): Manifest {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
}

export function claimManifest({ namespace, name }: VmName, options: ClaimOptions = {}): Manifest {
  const { size = '16Mi', volumeMode = 'Block', storageClassName, shared } = options;
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { namespace, name },
    spec: {
      accessModes: [shared ? 'ReadWriteMany' : 'ReadWriteOnce'],
      volumeMode,
      storageClassName,
      resources: { requests: { storage: size } },
    },
  };
}

const diskNames = ({ disks = 1 }: VmOptions): string[] => Array.from({ length: disks }, (_, index) => `disk${index}`);

export function vmManifest({ namespace, name }: VmName, options: VmOptions = {}): Manifest {
  const { runStrategy = 'Always', labels, serve, bootMs, guestAgent, lingerMs, instanceSpec } = options;
  const disks = diskNames(options);
  const annotations = {
    [SERVE_ANNOTATION]: serve,
    [BOOT_ANNOTATION]: bootMs?.toString(),
    [AGENT_ANNOTATION]: guestAgent?.toString(),
    [LINGER_ANNOTATION]: lingerMs?.toString(),
  };
  const isAnnotated = Object.values(annotations).some(Boolean);
  return {
    apiVersion: 'kubevirt.io/v1',
    kind: 'VirtualMachine',
    metadata: { namespace, name, labels },
    spec: {
      runStrategy,
      template: {
        metadata: { labels: { app: 'sample' }, annotations: isAnnotated ? annotations : undefined },
        spec: {
          domain: {
            memory: { guest: '128Mi' },
            devices: {
              disks: disks.map((disk) => ({ name: disk, disk: { bus: 'virtio' } })),
              interfaces: [{ name: 'default', masquerade: {} }],
            },
          },
          networks: [{ name: 'default', pod: {} }],
          volumes: disks.map((disk) => ({ name: disk, persistentVolumeClaim: { claimName: `${name}-${disk}` } })),
          ...instanceSpec,
        },
      },
    },
  };
}

/** A VM, after its namespace and its claims. */
export function vmWithDisks(vm: VmName, options: VmOptions = {}): Manifest[] {
  const claims = diskNames(options).map((disk) => claimManifest({ ...vm, name: `${vm.name}-${disk}` }, options));
  return [namespaceManifest(vm.namespace), ...claims, vmManifest(vm, options)];
}

export const networkManifest = (namespace: string, name: string): Manifest => ({
  apiVersion: 'k8s.cni.cncf.io/v1',
  kind: 'NetworkAttachmentDefinition',
  metadata: { namespace, name },
  spec: { config: JSON.stringify({ name }) },
});
