// Each action can be run again after an interruption, and goes on from what the cluster shows.
import {
  currentReplica,
  drbdResources,
  emergencyResume,
  LABELS,
  vmId,
  vmKey,
  withoutAnchor,
  type DrbdResource,
} from '@site-recovery/api';
import { obstacleToPlainDisks, promotedByEmergency } from '@site-recovery/arbitration';
import { ignoreAlreadyExists, ignoreNotFound, persistentVolumeClaims } from '@site-recovery/kube';
import {
  dataVolumeAdopting,
  dataVolumes,
  handingBack,
  held,
  holdOf,
  onPlainDisks,
  withoutMarks,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import { CliError } from '../cli/errors.ts';
import type { Copy } from './copy.ts';

/** A VM that carries our labels. Its resource is gone if an emergency unprotect was interrupted. */
export interface Subject {
  vm: VirtualMachine;
  resource?: DrbdResource;
}

export interface Action {
  risk: string;
  outcome: string;
  /** Why it cannot be done to this VM. */
  refusal: (subject: Subject) => string | undefined;
  /** Whether --all takes it, of those that are not refused. */
  isNeeded: (subject: Subject) => boolean;
  /** What makes the risk more likely for this VM. */
  warning?: (subject: Subject) => string | undefined;
  perform: (copy: Copy) => Promise<void>;
}

const BELONGS_ELSEWHERE = 'it belongs to the other cluster, and this copy is the replica; see tsrctl emergency promote';
const NOT_REPLICATED = 'it has no replicated disks on this cluster';

const belongsHere = ({ resource }: Subject): boolean =>
  resource !== undefined && resource.spec.record?.active === resource.spec.site;

const isHeld = ({ vm }: Subject): boolean => holdOf(vm)?.purpose === 'Standby';

const now = (): string => new Date().toISOString();

/** The VM may have been failed over while the user thought about the question. */
const grantItself = (copy: Copy): Promise<void> =>
  copy.changeRecord((record, { spec }) => {
    if (record.active !== spec.site) throw new CliError(`${vmKey(copy.vm)}: ${BELONGS_ELSEWHERE}`);
    return emergencyResume(record, now());
  });

async function startOnceWritable(copy: Copy): Promise<void> {
  await copy.untilWritable();
  // A Restart hold is protection's, and the VM may be half-way between two sets of disks.
  if (isHeld({ vm: await copy.readVm() })) await copy.release();
}

const resume: Action = {
  risk: "The VMs will write here alone, and their replicas will be stale without knowing it. If one was failed over to the other cluster, or ever is before the manager hears of this, both clusters take writes, and one side's must be thrown away.",
  outcome: 'goes on alone',
  refusal: (subject) => {
    if (!subject.resource?.spec.record) return NOT_REPLICATED;
    return belongsHere(subject) ? undefined : BELONGS_ELSEWHERE;
  },
  isNeeded: (subject) => {
    const { frozen, wantsGrant, writable } = currentReplica(subject.resource) ?? {};
    return Boolean(frozen || wantsGrant || !writable || isHeld(subject));
  },
  perform: async (copy) => {
    await grantItself(copy);
    await startOnceWritable(copy);
  },
};

const promote: Action = {
  risk: "The VMs will start here from their replicas. Writes that only the other cluster has will be missing. If they still run there, both clusters take writes, and one side's must be thrown away: be sure that it is off.",
  outcome: 'belongs to this cluster',
  refusal: ({ resource }) => (resource?.spec.record ? undefined : NOT_REPLICATED),
  isNeeded: (subject) => !belongsHere(subject) || isHeld(subject),
  warning: (subject) => {
    const { resource } = subject;
    if (belongsHere(subject)) return undefined;
    if (currentReplica(resource)?.connection === 'Connected')
      return 'the other cluster is still connected, so it is not off';
    const since = resource?.spec.record?.staleSince;
    return since && `this replica has been stale since ${since}`;
  },
  perform: async (copy) => {
    await copy.changeRecord((record, { spec }) => promotedByEmergency(record, spec.site, now()));
    await startOnceWritable(copy);
  },
};

const unprotect: Action = {
  risk: 'The VMs will restart on their plain disks here, and can no longer fail over. If one was failed over to the other cluster, it will run on both. The replicas there are kept, and go stale.',
  outcome: 'is on its plain disks',
  refusal: (subject) => {
    if (!subject.resource?.spec.record) return isHeld(subject) ? BELONGS_ELSEWHERE : undefined;
    if (!belongsHere(subject)) return BELONGS_ELSEWHERE;
    if (subject.resource.spec.volumes.some(({ persistentState }) => persistentState)) {
      return 'only the manager can take its TPM and EFI state off DRBD; tsrctl emergency resume keeps it running';
    }
    return obstacleToPlainDisks(currentReplica(subject.resource));
  },
  isNeeded: () => true,
  warning: ({ resource }) =>
    currentReplica(resource)?.diskFailed
      ? 'a disk failed here, so the other cluster may have writes that it lacks'
      : undefined,
  perform: async (copy) => {
    const { client, vm } = copy;
    // A frozen guest cannot shut down, and the grant tells a returning manager that the replica is stale.
    const resource = await client.get(drbdResources, vm);
    if (resource?.spec.record) await grantItself(copy);
    await copy.changeVm((current) => held(current, 'Restart'));
    await copy.untilStopped();
    await client.delete(drbdResources, vm);
    await copy.untilGone(
      drbdResources,
      'DRBD has not let go of its disks, which needs the agent and the workload control plane',
    );

    const labelSelector = { [LABELS.protected]: vmId(vm) };
    const templates = onPlainDisks(await copy.readVm()).spec.dataVolumeTemplates ?? [];
    for (const claim of await client.list(persistentVolumeClaims, { namespace: vm.namespace, labelSelector })) {
      for (const dataVolume of templates.flatMap((template) => dataVolumeAdopting(claim, template) ?? [])) {
        await client.create(dataVolumes, dataVolume).catch(ignoreAlreadyExists);
      }
      await client.patch(persistentVolumeClaims, claim.metadata, handingBack(claim.metadata)).catch(ignoreNotFound);
    }
    await copy.release((released) => {
      const plain = withoutMarks(onPlainDisks(released));
      return { ...plain, metadata: { ...plain.metadata, ownerReferences: withoutAnchor(plain.metadata) } };
    });
  },
};

export const ACTIONS = { resume, promote, unprotect };
