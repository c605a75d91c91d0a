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
import { MIGRATED_MARK } from '@site-recovery/arbitration';
import {
  errorMessage,
  ownerReference,
  persistentVolumeClaims,
  pods,
  requiredSetting,
  type Container,
  type PersistentVolumeClaim,
  type Pod,
} from '@site-recovery/kube';
import {
  AS_LAUNCHER,
  besideHolders,
  handingBack,
  isLive,
  isParked,
  LAUNCHER_USER_SCC,
  onlyOn,
  PERSISTENT_STATE_DISK,
  PERSISTENT_STATE_LABEL,
} from '@site-recovery/kubevirt';
import type { Site } from '../../sites/site.ts';
import { firstDiskOf } from '../claims/claims.ts';
import type { Side } from '../facts.ts';
import { routine, type Wait } from '../plan.ts';

type VmName = { namespace: string; name: string };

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

interface Copying {
  from: string;
  to: string;
  /** That of the running VM, where the frontend is mounted. Otherwise it opens only on the copy's. */
  node?: string;
  /** Tells this copy from an earlier one to the same claim. */
  occasion?: string;
}

/** A bare pod, since OpenShift lets it run as the launcher's user by the rights of whoever creates it. */
function copyPod(resource: DrbdResource, { from, to, node, occasion }: Copying): Pod {
  const { namespace, name, uid = '' } = resource.metadata;
  const container = (containerName: string, ...command: string[]): Container => ({
    name: containerName,
    image: requiredSetting('IMAGE'),
    command,
    resources: { requests: { cpu: '10m', memory: '16Mi' }, limits: { cpu: '200m', memory: '64Mi' } },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    volumeMounts: [
      { name: 'from', mountPath: '/from' },
      { name: 'to', mountPath: '/to' },
    ],
  });
  const besideCopy = {
    podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [besideHolders(resource.metadata)] },
  };
  return {
    metadata: {
      namespace,
      name: derivedName(name, 'copy-state', uid, to, ...(occasion ? [occasion] : [])),
      ownerReferences: [ownerReference(drbdResources, resource)],
    },
    spec: {
      restartPolicy: 'OnFailure',
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      affinity: node ? { nodeAffinity: onlyOn(node) } : besideCopy,
      tolerations: resource.spec.scheduling?.tolerations,
      securityContext: AS_LAUNCHER,
      // The mark of a migration from before would make the VM's next one look finished.
      initContainers:
        to === frontendOf(resource.metadata) ? [container('unmark', 'rm', '-f', `/from${MIGRATED_MARK}`)] : undefined,
      // Writing into a file would leave it its owner.
      containers: [container('copy', 'cp', '-R', '--remove-destination', '/from/.', '/to/')],
      volumes: Object.entries({ from, to }).map(([volume, claimName]) => ({
        name: volume,
        persistentVolumeClaim: { claimName },
      })),
    },
  };
}

/** Why a copy that has not ended is not getting on, if the pod shows that. */
export function copyFault({ status }: Pod): string | undefined {
  const [container] = status?.containerStatuses ?? [];
  const failed = container?.state?.terminated ?? container?.lastState?.terminated;
  if (failed?.exitCode) return failed.message?.trim() || `it ended with code ${failed.exitCode}`;
  const waiting = container?.state?.waiting;
  if (waiting?.message && waiting.reason !== 'ContainerCreating') return waiting.message;
  return undefined;
}

/** Resolves to undefined once the copy is whole. */
async function copy({ client, name }: Site, resource: DrbdResource, copying: Copying): Promise<Wait | undefined> {
  const wanted = copyPod(resource, copying);
  const pod = (await client.get(pods, wanted.metadata)) ?? (await client.create(pods, wanted));
  const { phase, conditions } = pod.status ?? {};
  // The pod would keep the claims from being deleted. Copying again is harmless while the VM is halted.
  if (phase === 'Succeeded' || phase === 'Failed') await client.delete(pods, pod.metadata);
  if (phase === 'Succeeded') return undefined;
  const subject = `Pod ${pod.metadata.name} on ${name}`;
  const fault = copyFault(pod);
  if (fault) {
    const message = `${subject} cannot copy the VM's TPM and EFI state, and keeps trying: ${fault}`;
    return { reason: 'StateCopyFailed', message, poll: true };
  }
  const unscheduled = conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False')?.message;
  const doing = unscheduled
    ? `will copy the VM's TPM and EFI state once it has a node: ${unscheduled}`
    : "is copying the VM's TPM and EFI state.";
  return routine('Restarting', `${subject} ${doing}`, true);
}

/** Asked before the VM is halted. A quota may have room once it is, so only OpenShift's own refusal counts. */
export async function refusalToCopyState({ client, name }: Site, resource: DrbdResource): Promise<Wait | undefined> {
  const pod = copyPod(resource, { from: 'from', to: 'to' });
  const answer = await client.create(pods, pod, { dryRun: true }).then(() => '', errorMessage);
  if (!answer.includes('security context constraint')) return undefined;
  const message = `The manager may not use the SCC ${LAUNCHER_USER_SCC} on ${name}, which it needs to copy the VM's TPM and EFI state. Run tsrctl zone-credential rotate --refresh-rbac.`;
  return { reason: 'Refused', message, poll: true };
}

/** Hides a plain claim from KubeVirt until protection ends. */
export async function parkState({ client }: Site, vm: VmName, plain: PersistentVolumeClaim): Promise<void> {
  await client.patch(persistentVolumeClaims, plain.metadata, {
    metadata: {
      labels: { [PERSISTENT_STATE_LABEL]: null, [LABELS.protected]: vmId(vm) },
      annotations: { [ANNOTATIONS.parkedState]: vm.name },
    },
  });
}

/** Copies the state onto DRBD, and hides the plain claim from KubeVirt. A VM that never ran has none. */
export async function moveStateIn(site: Site, resource: DrbdResource, side: Side): Promise<Wait | undefined> {
  const vm = resource.metadata;
  const plain = await findPlainState(site, vm);
  if (!plain || isParked(plain)) return undefined;
  const waiting = await copy(site, resource, { from: plain.metadata.name, to: frontendOf(vm) });
  if (waiting) return waiting;
  // After a restore there are two, and KubeVirt must be given only one back.
  for (const { metadata } of side.claims.filter(isParked))
    await site.client.patch(persistentVolumeClaims, metadata, handingBack({ ...metadata, annotations: {} }));
  await parkState(site, vm, plain);
  return undefined;
}

async function parkedClaim(site: Site, resource: DrbdResource, side: Side): Promise<PersistentVolumeClaim> {
  const vm = resource.metadata;
  const volume = resource.spec.volumes.find(({ persistentState }) => persistentState);
  return (
    side.claims.find(isParked) ??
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
        storageClassName: firstDiskOf(side)?.spec?.storageClassName,
        resources: { requests: { storage: String(volume?.slotBytes ?? volume?.claimBytes) } },
      },
    }))
  );
}

/** Copies the state to the site's parked claim, which KubeVirt sees again once that is released. */
export async function moveStateOut(site: Site, resource: DrbdResource, side: Side): Promise<Wait | undefined> {
  const { metadata } = await parkedClaim(site, resource, side);
  return copy(site, resource, { from: frontendOf(resource.metadata), to: metadata.name });
}

export async function noteStateCopy(
  { client }: Site,
  { metadata }: PersistentVolumeClaim,
  snapshot: string | null,
): Promise<void> {
  await client.patch(persistentVolumeClaims, metadata, {
    metadata: { annotations: { [ANNOTATIONS.stateCopiedFor]: snapshot } },
  });
}

/** The same copy, while the VM may run. The guard on the snapshot's content waits for the note. */
export async function copyStateFor(
  site: Site,
  resource: DrbdResource,
  side: Side,
  occasion: string,
): Promise<Wait | undefined> {
  const parked = await parkedClaim(site, resource, side);
  const node = isLive(side.vmi) ? side.vmi.status?.nodeName : undefined;
  const waiting = await copy(site, resource, {
    from: frontendOf(resource.metadata),
    to: parked.metadata.name,
    node,
    occasion,
  });
  if (!waiting) await noteStateCopy(site, parked, occasion);
  return waiting;
}
