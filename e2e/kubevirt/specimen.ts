import type { VmManifest } from '../lab/kubevirt/objects.ts';

/** A VM in a namespace of its own, and what it needs. */
export interface Specimen {
  title: string;
  vm: VmManifest;
  /** In the VM's namespace, on its first site only. */
  companions: object[];
  /** Cluster-wide, which an administrator provides on both sites. */
  onBothSites: object[];
}
