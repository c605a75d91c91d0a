import { ANNOTATIONS, drbdResources } from '@site-recovery/api';
import { persistentVolumeClaims } from '@site-recovery/kube';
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
import { growClaim, handBack } from './claims/patches.ts';
import { provideClaims } from './provide-claims.ts';
import { provideDataVolumes } from './claims/data-volumes.ts';
import { keepClaims, type Warn } from './claims/keep.ts';
import { deleteClaim } from '../sites/delete-claim.ts';
import { vmNameOf, type Facts } from './facts.ts';
import {
  copyStateFor,
  moveStateIn,
  moveStateOut,
  noteStateCopy,
  parkState,
  refusalToCopyState,
} from './state/persistent-state.ts';
import type { Action, Wait } from './plan.ts';
import { takeOnDisks } from './joining/take-on-disks.ts';
import { deleteResource, writeResource } from './disks/write-resource.ts';
import { deleteClaims, dropReplica, noteRedundant } from './leaving/drop-replica.ts';
import { installPoint } from './recovery/install.ts';
import { setAside } from './recovery/set-aside.ts';

export interface Tools {
  catalogs: Catalogs;
  arbiter: Pick<Arbiter, 'askRemoval'>;
  /** Since when this request has needed a listing of its namespace's VMs. */
  since: number;
  /** The name of the VM's group. */
  group?: string;
  warn: Warn;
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

/** Resolves to what kept the action from being done, if anything. */
export async function perform(facts: Facts, action: Action, tools: Tools): Promise<Wait[]> {
  const { site } = tools.catalogs[action.site];
  const { client } = site;
  switch (action.do) {
    case 'takeOnDisks':
      return (await takeOnDisks(facts, tools.catalogs, tools.since)).map((problem) => ({ ...problem, poll: true }));
    case 'provideClaims':
      return provideClaims(facts, tools, tools.catalogs[action.site], action.claims);
    case 'setAside':
      return setAside(facts, tools, site, action.resource);
    case 'installPoint':
      return installPoint(facts, tools, site, action.recovery);
    case 'attach':
      await disownDataVolumes(site, action.vm);
      await writeResource(site, facts.request, action.spec, action.existing);
      break;
    case 'writeResource':
      await writeResource(site, facts.request, action.spec, action.existing);
      break;
    case 'moveStateIn': {
      const waiting = await moveStateIn(site, action.resource, facts.active);
      if (waiting) return [waiting];
      const volumes = action.resource.spec.volumes.map((volume) => ({ ...volume, seed: undefined }));
      await writeResource(site, facts.request, { ...action.resource.spec, volumes }, action.resource);
      break;
    }
    case 'moveStateOutAndDelete': {
      // A deletion reaches the cache late, and a second copy would read a frontend that is being taken away.
      const latest = await client.get(drbdResources, action.resource.metadata);
      if (!latest || latest.metadata.deletionTimestamp) break;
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
      await keepClaims(site, action.claims, tools.warn);
      break;
    case 'noteRedundant':
      await noteRedundant(facts, site, action.claims);
      break;
    case 'dropReplica':
      await dropReplica(facts, tools.catalogs, tools.warn);
      break;
    case 'growClaim':
      await growClaim(site, action.claim, action.storage);
      break;
    case 'discardBlankClaim':
      await deleteClaim(site, action.claim);
      break;
    case 'copyStateFor': {
      const waiting = await copyStateFor(site, action.resource, facts.active, action.snapshot);
      return waiting ? [waiting] : [];
    }
    case 'forgetStateCopy':
      await noteStateCopy(site, action.claim, null);
      break;
    case 'parkState':
      await parkState(site, vmNameOf(facts.request), action.claim);
      break;
    case 'releaseClaims':
      for (const claim of action.keep) await handBack(site, claim);
      await deleteClaims(facts, tools, site, action.remove);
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
