import { ANNOTATIONS, drbdResources, LABELS, type DrbdResource } from '@site-recovery/api';
import { persistentVolumeClaims } from '@site-recovery/kube';
import {
  dataVolumes,
  DELETE_PROTECTION_LABEL,
  originalOf,
  virtualMachines,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import type { Site } from '../sites/site.ts';
import { requestStart, updateVm, withdrawStart } from '../sites/vm-power.ts';
import type { Catalogs } from './catalog.ts';
import { disposeOf, growClaim, handBack, provideClaims } from './claim-actions.ts';
import { dataClaimsOn, isCopy } from './claims.ts';
import { provideDataVolumes } from './data-volumes.ts';
import { vmNameOf, type Facts } from './facts.ts';
import { moveStateIn, moveStateOut, parkState } from './persistent-state.ts';
import type { Action, Wait } from './plan.ts';
import { takeOnDisks } from './take-on-disks.ts';
import { replicaIsPrecious } from './unprotect.ts';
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

/** The standby has its VM's delete protection, so that it is in force after a failover. */
async function deleteStandby({ client }: Site, { metadata }: VirtualMachine): Promise<void> {
  const { uid, labels } = metadata;
  if (labels?.[DELETE_PROTECTION_LABEL] !== undefined) {
    await client.patch(virtualMachines, metadata, { metadata: { uid, labels: { [DELETE_PROTECTION_LABEL]: null } } });
  }
  await client.delete(virtualMachines, metadata, { preconditions: { uid } });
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
      return provideClaims(facts, tools.catalogs, tools.catalogs[action.site], action.claims);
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
      const waiting = await moveStateOut(site, action.resource, facts.active);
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
    case 'growClaim':
      await growClaim(site, action.claim, action.storage);
      break;
    case 'discardUnboundClaim': {
      const { uid, resourceVersion } = action.claim.metadata;
      await client.delete(persistentVolumeClaims, action.claim.metadata, { preconditions: { uid, resourceVersion } });
      break;
    }
    case 'parkState':
      await parkState(site, vmNameOf(facts.request), action.claim);
      break;
    case 'releaseClaims':
      for (const claim of action.keep) await handBack(site, claim);
      for (const claim of action.remove) await disposeOf(facts, site, claim);
      break;
    case 'restoreVm':
      await provideDataVolumes(site, action.wanted, 'users');
      await updateVm(site, action.vm, action.wanted);
      break;
    case 'updateVm':
      await updateVm(site, action.vm, action.wanted);
      break;
    case 'withdrawStart':
      await withdrawStart(site, action.vm);
      break;
    case 'payStart':
      if (action.isDue) await requestStart(site, action.vm);
      await client.patch(virtualMachines, action.vm.metadata, {
        metadata: { annotations: { [ANNOTATIONS.startOwed]: null } },
      });
      break;
    case 'deleteVm':
      await deleteStandby(site, action.vm);
  }
  return [];
}
