// Moves a halted VM's TPM and EFI state between KubeVirt's own claim and the replicated one.
import {
  ANNOTATIONS,
  derivedName,
  drbdResources,
  frontendClaimName,
  LABELS,
  vmId,
  type DrbdResource,
} from '@site-recovery/api';
import {
  isConditionTrue,
  jobs,
  ownerReference,
  persistentVolumeClaims,
  requiredSetting,
  type Job,
  type PersistentVolumeClaim,
} from '@site-recovery/kube';
import { PERSISTENT_STATE_DISK, PERSISTENT_STATE_LABEL } from '@site-recovery/kubevirt';
import type { Site } from '../sites/site.ts';
import { routine, type Wait } from './plan.ts';

type VmName = { namespace: string; name: string };

const isParked = ({ metadata }: PersistentVolumeClaim): boolean =>
  metadata.annotations?.[ANNOTATIONS.parkedState] !== undefined;

const frontendOf = (vm: VmName): string => frontendClaimName(vm.name, PERSISTENT_STATE_DISK);

/** KubeVirt prefers a claim with its label to one with the name that older releases used. */
export async function findPlainState({ client }: Site, vm: VmName): Promise<PersistentVolumeClaim | undefined> {
  const { namespace, name } = vm;
  const labelSelector = { [PERSISTENT_STATE_LABEL]: name };
  const labelled = name.length > 63 ? [] : await client.list(persistentVolumeClaims, { namespace, labelSelector });
  return (
    labelled.find(({ metadata }) => metadata.name !== frontendOf(vm) && !metadata.deletionTimestamp) ??
    client.get(persistentVolumeClaims, { namespace, name: `${PERSISTENT_STATE_LABEL}-${name}`.slice(0, 253) })
  );
}

function copyJob(resource: DrbdResource, from: string, to: string): Job {
  const { namespace, name, uid = '' } = resource.metadata;
  return {
    metadata: {
      namespace,
      name: derivedName(name, 'copy-state', uid, to),
      ownerReferences: [ownerReference(drbdResources, resource)],
    },
    spec: {
      backoffLimit: 3,
      template: {
        spec: {
          restartPolicy: 'Never',
          automountServiceAccountToken: false,
          tolerations: resource.spec.scheduling?.tolerations as [] | undefined,
          securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
          containers: [
            {
              name: 'copy',
              image: requiredSetting('IMAGE'),
              command: ['cp', '-R', '/from/.', '/to/'],
              resources: { requests: { cpu: '10m', memory: '16Mi' }, limits: { cpu: '200m', memory: '64Mi' } },
              securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
              volumeMounts: [
                { name: 'from', mountPath: '/from' },
                { name: 'to', mountPath: '/to' },
              ],
            },
          ],
          volumes: Object.entries({ from, to }).map(([volume, claimName]) => ({
            name: volume,
            persistentVolumeClaim: { claimName },
          })),
        },
      },
    },
  };
}

/** Resolves to undefined once the copy is whole. */
async function copy(
  { client, name }: Site,
  resource: DrbdResource,
  from: string,
  to: string,
): Promise<Wait | undefined> {
  const wanted = copyJob(resource, from, to);
  const { metadata, status } = (await client.get(jobs, wanted.metadata)) ?? (await client.create(jobs, wanted));
  if (isConditionTrue(status?.conditions, 'Complete')) {
    // Its pod would keep the claims from being deleted. Copying again is harmless while the VM is halted.
    await client.delete(jobs, metadata);
    return undefined;
  }
  const job = `Job ${metadata.name} on ${name}`;
  if (!isConditionTrue(status?.conditions, 'Failed')) {
    return routine('Restarting', `${job} is copying the VM's TPM and EFI state.`, true);
  }
  const message = `${job} could not copy the VM's TPM and EFI state. Read its log, and delete it to try again.`;
  return { reason: 'StateCopyFailed', message, poll: true };
}

/** Copies the state onto DRBD, and hides the plain claim from KubeVirt. A VM that never ran has none. */
export async function moveStateIn(site: Site, resource: DrbdResource): Promise<Wait | undefined> {
  const vm = resource.metadata;
  const plain = await findPlainState(site, vm);
  if (!plain || isParked(plain)) return undefined;
  const waiting = await copy(site, resource, plain.metadata.name, frontendOf(vm));
  if (waiting) return waiting;
  await site.client.patch(persistentVolumeClaims, plain.metadata, {
    metadata: {
      labels: { [PERSISTENT_STATE_LABEL]: null, [LABELS.protected]: vmId(vm) },
      annotations: { [ANNOTATIONS.parkedState]: vm.name },
    },
  });
  return undefined;
}

/** Copies the state to the site's parked claim, which KubeVirt sees again once that is released. */
export async function moveStateOut(
  site: Site,
  resource: DrbdResource,
  claims: PersistentVolumeClaim[],
): Promise<Wait | undefined> {
  const vm = resource.metadata;
  const volume = resource.spec.volumes.find(({ persistentState }) => persistentState);
  const plain =
    claims.find(isParked) ??
    (await site.client.create(persistentVolumeClaims, {
      metadata: {
        namespace: vm.namespace,
        name: derivedName(PERSISTENT_STATE_LABEL, vm.name),
        labels: { [LABELS.protected]: vmId(vm) },
        annotations: { [ANNOTATIONS.parkedState]: vm.name },
      },
      spec: {
        accessModes: ['ReadWriteOnce'],
        volumeMode: 'Filesystem',
        storageClassName: volume?.storageClassName,
        resources: { requests: { storage: String(volume?.claimBytes) } },
      },
    }));
  return copy(site, resource, frontendOf(vm), plain.metadata.name);
}
