import { ANNOTATIONS, drbdResources, LABELS, type DrbdResource, type DrbdVolume } from '@site-recovery/api';
import { keyOf, persistentVolumeClaims, type PersistentVolumeClaim } from '@site-recovery/kube';
import {
  dataVolumes,
  DELETE_PROTECTION_LABEL,
  originalOf,
  virtualMachines,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import type { Arbiter } from '../arbitration/arbiter.ts';
import type { Site } from '../sites/site.ts';
import { requestStart, updateVm, withdrawStart } from '../sites/vm-power.ts';
import type { Catalogs } from './catalog.ts';
import { disposeOf, growClaim, handBack, provideClaims } from './claim-actions.ts';
import { dataClaimsOn, isCopy } from './claims.ts';
import { provideDataVolumes } from './data-volumes.ts';
import { vmNameOf, type Facts } from './facts.ts';
import { moveStateIn, moveStateOut, parkState, refusalToCopyState } from './persistent-state.ts';
import type { Action, Wait } from './plan.ts';
import { unprovenOf } from './removal.ts';
import { takeOnDisks } from './take-on-disks.ts';
import { volumesOn } from './volumes.ts';
import { writeResource } from './write-resource.ts';

export interface Tools {
  catalogs: Catalogs;
  arbiter: Pick<Arbiter, 'askRemoval'>;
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

const UNMARK = { metadata: { labels: { [LABELS.copy]: null } } };

function announceKept({ name }: Site, claims: PersistentVolumeClaim[], { warn }: Tools): void {
  const names = claims.map(keyOf).join(', ');
  warn('ReplicaKept', `These claims on ${name} may hold writes that exist nowhere else, so they are kept: ${names}.`);
}

/** One disk that must be kept keeps the whole VM, since it boots only from all of them. */
async function dropReplica(facts: Facts, tools: Tools): Promise<void> {
  const { active, replica, request } = facts;
  const [here, there] = [tools.catalogs[active.site].site, tools.catalogs[replica.site].site];
  const { namespace } = vmNameOf(request);
  const isLost = async ({ backingClaim: name }: DrbdVolume): Promise<boolean> => {
    const claim = active.abandoned ? undefined : await here.client.get(persistentVolumeClaims, { namespace, name });
    return !claim || claim.metadata.deletionTimestamp !== undefined;
  };
  const disks = volumesOn(replica).filter(({ attach, persistentState }) => attach && !persistentState);
  if (unprovenOf(facts, volumesOn(replica)).length > 0 || (await Promise.all(disks.map(isLost))).includes(true)) {
    // What must be kept stops being marked as our copy first, so that the decision outlives the DRBDResource.
    const claims = dataClaimsOn(replica);
    for (const { metadata } of claims.filter(isCopy))
      await there.client.patch(persistentVolumeClaims, metadata, UNMARK);
    announceKept(there, claims, tools);
    if (replica.vm) await there.client.patch(virtualMachines, replica.vm.metadata, UNMARK);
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
    case 'askRemoval':
      await tools.arbiter.askRemoval(facts.request, action.wanted);
      break;
    case 'keepClaims':
      for (const claim of action.claims) await handBack(site, claim);
      announceKept(site, action.claims, tools);
      break;
    case 'dropReplica':
      await dropReplica(facts, tools);
      break;
    case 'growClaim':
      await growClaim(site, action.claim, action.storage);
      break;
    case 'discardBlankClaim': {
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
    case 'holdToCopyState': {
      const refusal = facts.active.resource && (await refusalToCopyState(site, facts.active.resource));
      if (refusal) return [refusal];
      await updateVm(site, action.vm, action.wanted);
      break;
    }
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
