// The guards on starting, migrating and snapshotting a protected VM.
import { mutator, validator, type Handlers } from '@site-recovery/admission';
import {
  drbdResources,
  LABELS,
  MIGRATION_TARGET,
  NEW_RUN,
  vmId,
  webhookPath,
  type DrbdResource,
} from '@site-recovery/api';
import { pods, type Pod } from '@site-recovery/kube';
import {
  virtualMachineSnapshotContents,
  virtualMachineSnapshots,
  volumeSnapshots,
  type VirtualMachineInstance,
  type VirtualMachineSnapshot,
  type VirtualMachineSnapshotContent,
  type VolumeSnapshot,
} from '@site-recovery/kubevirt';
import { forbidden, type FieldError } from '@site-recovery/rules';
import { loosened, migrationErrors, newRunErrors } from './launchers.ts';
import { completeContent, obstacleToSnapshot, ofBackingClaim } from './snapshots.ts';
import type { GuardSources } from './sources.ts';

const cannotSnapshot = (vm: string, cause: string): FieldError[] => [
  forbidden('spec.source', `the protected VM "${vm}" cannot be snapshotted: ${cause}`),
];

export function operationHandlers({ resources, client, agents }: GuardSources): Handlers {
  const resourceOf = (namespace: string, { metadata }: Pod): DrbdResource | undefined =>
    resources
      .byIndex('namespace', namespace)
      .find((each) => vmId(each.metadata) === metadata.labels?.[LABELS.protected]);
  const fresh = (resource: DrbdResource | undefined): Promise<DrbdResource | undefined> =>
    resource ? client.get(drbdResources, resource.metadata) : Promise.resolve(undefined);
  const complete = async (
    namespace: string,
    content: VirtualMachineSnapshotContent,
  ): ReturnType<typeof completeContent> => {
    const name = content.spec.source.virtualMachine?.metadata.name ?? '';
    return completeContent(client, content, await client.get(drbdResources, { namespace, name }));
  };

  return {
    [webhookPath('mutate', pods.kind)]: mutator<Pod>(({ object, namespace }) =>
      loosened(object, resourceOf(namespace, object), agents.fitness),
    ),
    [webhookPath('validate', MIGRATION_TARGET)]: validator<Pod>(async ({ object, namespace }) => ({
      errors: migrationErrors(await fresh(object && resourceOf(namespace, object)), agents.fitness, object),
    })),
    [webhookPath('validate', NEW_RUN)]: validator<VirtualMachineInstance>(({ namespace, name }) => ({
      errors: newRunErrors(resources.get({ namespace, name }), agents.fitness),
    })),
    [webhookPath('validate', virtualMachineSnapshots.kind)]: validator<VirtualMachineSnapshot>(
      async ({ object, namespace }) => {
        const name = object?.spec?.source?.name ?? '';
        const resource = resources.get({ namespace, name });
        const obstacle = resource && (await obstacleToSnapshot(client, resource));
        return { errors: obstacle ? cannotSnapshot(name, obstacle) : [] };
      },
    ),
    [webhookPath('mutate', virtualMachineSnapshotContents.kind)]: mutator<VirtualMachineSnapshotContent>(
      async ({ object, namespace }) => {
        const content = await complete(namespace, object);
        return typeof content === 'string' ? undefined : content;
      },
    ),
    // It is called only for a content that still has the protected VM in it.
    [webhookPath('validate', virtualMachineSnapshotContents.kind)]: validator<VirtualMachineSnapshotContent>(
      async ({ object, namespace }) => {
        const cause = object && (await complete(namespace, object));
        const name = object?.spec.source.virtualMachine?.metadata.name ?? '';
        return { errors: cannotSnapshot(name, typeof cause === 'string' ? cause : 'its disks have just changed') };
      },
    ),
    [webhookPath('mutate', volumeSnapshots.kind)]: mutator<VolumeSnapshot>(({ object, namespace }) =>
      ofBackingClaim(object, resources.byIndex('namespace', namespace)),
    ),
  };
}
