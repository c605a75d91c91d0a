// What a site offers a VM, besides the VM's own objects.
import { LABELS } from '@site-recovery/api';
import {
  configMaps,
  controllerRevisions,
  ignoreAlreadyExists,
  namespaces,
  nodes,
  secrets,
  serviceAccounts,
  storageClasses,
  type Cache,
  type KubeObject,
  type Node,
  type ObjectName,
  type Resource,
  type StorageClass,
  type Stored,
} from '@site-recovery/kube';
import {
  networkAttachmentDefinitions,
  portableMetadata,
  virtualMachines,
  type DependencyKind,
  type NetworkAttachmentDefinition,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import type { Site } from '../sites/site.ts';

export const DEPENDENCY_RESOURCES: Record<DependencyKind, Resource<KubeObject>> = {
  Secret: secrets,
  ConfigMap: configMaps,
  ServiceAccount: serviceAccounts,
  ControllerRevision: controllerRevisions,
};

const DEFAULT_CLASS = 'storageclass.kubernetes.io/is-default-class';
const LISTING_KEPT_MS = 10_000;

/** These say which IDs a namespace has on one cluster, or are set by the API server. */
const isClusterOwn = (key: string): boolean =>
  key === 'kubernetes.io/metadata.name' || /^([a-z]+\.)?openshift\.io\/|^olm\.operatorgroup/.test(key);

/** Kubelet reports much that changes, and only readiness matters here. */
const trimNode = (node: Stored<Node>): Stored<Node> => ({
  ...node,
  status: { conditions: node.status?.conditions?.filter(({ type }) => type === 'Ready') },
});

export class Catalog {
  readonly site: Site;
  /** Only those that a protected VM needs. Indexed by `namespace`. */
  readonly dependencies: Record<DependencyKind, Cache<KubeObject>>;
  readonly networks: Cache<NetworkAttachmentDefinition>;
  readonly nodes: Cache<Node>;
  private readonly classes: Cache<StorageClass>;
  private readonly listings = new Map<string, { begunAt: number; vms: Promise<VirtualMachine[]> }>();

  constructor(site: Site) {
    this.site = site;
    const watch = (kind: DependencyKind): Cache<KubeObject> =>
      site.cache(DEPENDENCY_RESOURCES[kind], {
        labelSelector: LABELS.dependency,
        indexes: { namespace: ({ metadata }) => metadata.namespace },
      });
    this.dependencies = {
      Secret: watch('Secret'),
      ConfigMap: watch('ConfigMap'),
      ServiceAccount: watch('ServiceAccount'),
      ControllerRevision: watch('ControllerRevision'),
    };
    this.networks = site.cache(networkAttachmentDefinitions, { metadataOnly: true });
    this.classes = site.cache(storageClasses);
    this.nodes = site.cache(nodes, { transform: trimNode });
  }

  /** The cache's object, or else the server's, since a cache may lack it only for being narrow or behind. */
  async find<T>(cache: Cache<T>, target: ObjectName): Promise<Stored<T> | undefined> {
    return cache.get(target) ?? this.site.client.get(cache.resource, target);
  }

  /** Without a name, asks for a default class. */
  async hasStorageClass(name: string | undefined): Promise<boolean> {
    if (name) return (await this.find(this.classes, { name })) !== undefined;
    return this.classes.list().some(({ metadata }) => metadata.annotations?.[DEFAULT_CLASS] === 'true');
  }

  /** Every VM of a namespace, as of `notBefore` or later. Requests that were applied together share one listing. */
  vmsIn(namespace: string, notBefore: number): Promise<VirtualMachine[]> {
    const known = this.listings.get(namespace);
    if (known && known.begunAt >= notBefore) return known.vms;
    const listing = { begunAt: performance.now(), vms: this.site.client.list(virtualMachines, { namespace }) };
    const forget = (): unknown => this.listings.get(namespace) === listing && this.listings.delete(namespace);
    listing.vms.then(() => setTimeout(forget, LISTING_KEPT_MS).unref(), forget);
    this.listings.set(namespace, listing);
    return listing.vms;
  }

  /** Creates a missing namespace with the labels of its twin, which network policies and Pod Security go by. */
  async provideNamespace(name: string, twinSite: Site): Promise<void> {
    if (await this.site.client.get(namespaces, { name })) return;
    const twin = await twinSite.client.get(namespaces, { name });
    const { labels = {} } = portableMetadata(twin?.metadata ?? {});
    const portable = Object.fromEntries(Object.entries(labels).filter(([key]) => !isClusterOwn(key)));
    await this.site.client.create(namespaces, { metadata: { name, labels: portable } }).catch(ignoreAlreadyExists);
  }
}
