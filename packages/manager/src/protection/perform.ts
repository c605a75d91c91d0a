import { ANNOTATIONS, drbdResources, LABELS, type DrbdResource } from '@site-recovery/api';
import { persistentVolumeClaims, type PersistentVolumeClaim } from '@site-recovery/kube';
import {
  claimOf,
  dataVolumes,
  originalOf,
  PERSISTENT_STATE_LABEL,
  virtualMachines,
  volumesOf,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import type { Site } from '../sites/site.ts';
import { requestStart, updateVm } from '../sites/vm-power.ts';
import { dataClaimsOn, isCopy } from './claims.ts';
import { vmNameOf, type Facts } from './facts.ts';
import { moveStateIn, moveStateOut } from './persistent-state.ts';
import type { Action, Wait } from './plan.ts';
import { takeOnDisks, type Catalogs } from './take-on-disks.ts';
import { replicaIsPrecious } from './unprotect.ts';
import { claimIsTaken } from './validate.ts';
import { volumesOn } from './volumes.ts';
import { writeResource } from './write-resource.ts';

export interface Tools {
  catalogs: Catalogs;
  /** Since when this request has needed a listing of its namespace's VMs. */
  since: number;
  warn: (reason: string, message: string) => void;
}

/** A VM owns its templates' DataVolumes, so deleting it would delete the disks. KubeVirt adopts them again later. */
async function disownDataVolumes({ client }: Site, vm: VirtualMachine): Promise<void> {
  const { namespace, uid } = vm.metadata;
  for (const { metadata } of originalOf(vm)?.dataVolumeTemplates ?? []) {
    const dataVolume = await client.get(dataVolumes, { namespace, name: metadata.name });
    // Where CDI has collected the DataVolume, the VM owns the claim itself.
    const kind = dataVolume ? dataVolumes : persistentVolumeClaims;
    const owned = dataVolume ?? (await client.get(persistentVolumeClaims, { namespace, name: metadata.name }));
    const { ownerReferences: owners = [], resourceVersion } = owned?.metadata ?? {};
    if (!owned || !owners.some((owner) => owner.uid === uid)) continue;
    const ownerReferences = owners.filter((owner) => owner.uid !== uid);
    await client.patch<unknown>(kind, owned.metadata, { metadata: { resourceVersion, ownerReferences } });
  }
}

async function provideClaims(facts: Facts, catalogs: Catalogs, claims: PersistentVolumeClaim[]): Promise<Wait[]> {
  const { active, replica, request } = facts;
  const { client } = catalogs[replica.site].site;
  await catalogs[replica.site].provideNamespace(vmNameOf(request).namespace, catalogs[active.site].site);
  const waits: Wait[] = [];
  for (const claim of claims) {
    const { name, labels = {} } = claim.metadata;
    const existing = await client.get(persistentVolumeClaims, claim.metadata);
    const owner = existing?.metadata.labels?.[LABELS.protected];
    if (!existing) await client.create(persistentVolumeClaims, claim);
    else if (owner !== labels[LABELS.protected]) waits.push({ ...claimIsTaken(name, replica.name), poll: true });
  }
  return waits;
}

async function handBack({ client }: Site, { metadata }: PersistentVolumeClaim): Promise<void> {
  const stateOf = metadata.annotations?.[ANNOTATIONS.parkedState];
  await client.patch(persistentVolumeClaims, metadata, {
    metadata: {
      labels: { [LABELS.protected]: null, [LABELS.copy]: null, [PERSISTENT_STATE_LABEL]: stateOf },
      annotations: { [ANNOTATIONS.parkedState]: null },
    },
  });
}

/** Whether another protected VM has the claim as an excluded disk. */
function isBorrowed({ request }: Facts, { vms }: Site, { metadata }: PersistentVolumeClaim): boolean {
  const isOther = (vm: VirtualMachine): boolean =>
    vm.metadata.namespace === metadata.namespace && vm.metadata.name !== request.spec.virtualMachine.name;
  return vms.list().some((vm) => isOther(vm) && volumesOf(vm).some((volume) => claimOf(volume) === metadata.name));
}

const deleteResource = ({ client }: Site, { metadata }: DrbdResource): Promise<boolean> =>
  client.delete(drbdResources, metadata, { preconditions: { uid: metadata.uid } });

/** What must be kept stops being marked as our copy first, so that the decision outlives the DRBDResource. */
async function dropReplica(facts: Facts, { catalogs, warn }: Tools): Promise<void> {
  const { active, replica, request } = facts;
  const [here, there] = [catalogs[active.site].site, catalogs[replica.site].site];
  const { namespace } = vmNameOf(request);
  const exists = async (name: string): Promise<boolean> => {
    const claim = active.abandoned ? undefined : await here.client.get(persistentVolumeClaims, { namespace, name });
    return claim !== undefined && !claim.metadata.deletionTimestamp;
  };
  const disks = volumesOn(replica).filter(({ persistentState }) => !persistentState);
  const activeDisksExist = (await Promise.all(disks.map(({ backingClaim }) => exists(backingClaim)))).every(Boolean);
  if (replicaIsPrecious(facts, activeDisksExist)) {
    const unmark = { metadata: { labels: { [LABELS.copy]: null } } };
    for (const claim of dataClaimsOn(replica).filter(isCopy)) {
      await there.client.patch(persistentVolumeClaims, claim.metadata, unmark);
    }
    if (replica.vm) await there.client.patch(virtualMachines, replica.vm.metadata, unmark);
    warn('ReplicaKept', `The disks on ${replica.name} may hold writes that exist nowhere else, so they are kept.`);
  }
  if (replica.resource) await deleteResource(there, replica.resource);
}

/** Resolves to what kept the action from being done, if anything. */
export async function perform(facts: Facts, action: Action, tools: Tools): Promise<Wait[]> {
  const { site } = tools.catalogs[action.site];
  const { client } = site;
  switch (action.do) {
    case 'takeOnDisks':
      return (await takeOnDisks(facts, tools.catalogs, tools.since)).map((problem) => ({ ...problem, poll: true }));
    case 'provideClaims':
      return provideClaims(facts, tools.catalogs, action.claims);
    case 'attach':
      await disownDataVolumes(site, action.vm);
      await writeResource(site, facts.request, action.spec, action.existing);
      break;
    case 'writeResource':
      await writeResource(site, facts.request, action.spec, action.existing);
      break;
    case 'moveStateIn': {
      const waiting = await moveStateIn(site, action.resource);
      if (waiting) return [waiting];
      const volumes = action.resource.spec.volumes.map((volume) => ({ ...volume, seed: undefined }));
      await writeResource(site, facts.request, { ...action.resource.spec, volumes }, action.resource);
      break;
    }
    case 'moveStateOutAndDelete': {
      const waiting = await moveStateOut(site, action.resource, facts.active.claims);
      if (waiting) return [waiting];
      await deleteResource(site, action.resource);
      break;
    }
    case 'deleteResource':
      await deleteResource(site, action.resource);
      break;
    case 'dropReplica':
      await dropReplica(facts, tools);
      break;
    case 'patchClaim':
      await client.patch(persistentVolumeClaims, action.claim.metadata, action.patch);
      break;
    case 'releaseClaims':
      for (const claim of action.keep) await handBack(site, claim);
      for (const claim of action.remove) {
        const { uid, resourceVersion } = claim.metadata;
        if (isBorrowed(facts, site, claim)) await handBack(site, claim);
        else await client.delete(persistentVolumeClaims, claim.metadata, { preconditions: { uid, resourceVersion } });
      }
      break;
    case 'updateVm':
      await updateVm(site, action.vm, action.wanted);
      break;
    case 'payStart':
      if (action.isDue) await requestStart(site, action.vm);
      await client.patch(virtualMachines, action.vm.metadata, {
        metadata: { annotations: { [ANNOTATIONS.startOwed]: null } },
      });
      break;
    case 'deleteVm':
      await client.delete(virtualMachines, action.vm.metadata, { preconditions: { uid: action.vm.metadata.uid } });
  }
  return [];
}
