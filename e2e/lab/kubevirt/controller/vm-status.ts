import { jsonEqual } from '@site-recovery/kube';
import { withConditions, type Verdicts } from '../conditions.ts';
import {
  afterVolumeRequest,
  hasEnded,
  isHotplugged,
  strategyOf,
  type Vm,
  type Vmi,
  type VmiSpec,
  type VmStatus,
} from '../objects.ts';
import { isRequestDone } from './run-strategy.ts';

export interface Findings {
  failure?: string;
  /** A DataVolume of the VM's templates is not usable yet. */
  provisioning?: boolean;
  /** The VM's spec when its VMI was made. */
  startedFrom?: Vm['spec'];
}

function printable(vm: Vm, vmi: Vmi | undefined, { provisioning }: Findings): string {
  if (vm.metadata.deletionTimestamp) return 'Terminating';
  if (!vmi || hasEnded(vmi)) return provisioning ? 'Provisioning' : 'Stopped';
  if (vmi.metadata.deletionTimestamp) return 'Stopping';
  if (vmi.status?.phase === 'Running') return 'Running';
  const reasons = (vmi.status?.conditions ?? []).map(({ reason }) => reason);
  if (reasons.includes('FailedPvcNotFound')) return 'ErrorPvcNotFound';
  return reasons.includes('Unschedulable') ? 'ErrorUnschedulable' : 'Starting';
}

/** What a running guest cannot take on. Only the real KubeVirt hot-plugs processors and memory. */
function fixedAtStart({ template, instancetype, preference }: Vm['spec']): object {
  const unplug = (spec: VmiSpec, name: string): VmiSpec => afterVolumeRequest(spec, { removeVolumeOptions: { name } });
  const plugged = (template.spec.volumes ?? []).filter(isHotplugged).map(({ name }) => name);
  const { nodeSelector, affinity, tolerations, ...rest } = plugged.reduce(unplug, template.spec);
  return { ...rest, instancetype: instancetype?.name, preference: preference?.name };
}

const unlessEmpty = <T>(list: T[] | undefined): T[] | undefined => (list?.length ? list : undefined);

export function statusOf(vm: Vm, vmi: Vmi | undefined, findings: Findings): VmStatus {
  const { status = {}, spec } = vm;
  const { failure, startedFrom } = findings;
  const ofInstance = vmi?.status?.conditions ?? [];
  const ready = !!vmi && !hasEnded(vmi) && ofInstance.some((each) => each.type === 'Ready' && each.status === 'True');
  const isOutdated = vmi && startedFrom && !jsonEqual(fixedAtStart(startedFrom), fixedAtStart(spec));
  const verdicts: Verdicts = {
    ...(vmi && Object.fromEntries((status.conditions ?? []).map(({ type }) => [type, false]))),
    ...Object.fromEntries(ofInstance.map((condition) => [condition.type, condition])),
    Ready: { status: ready ? 'True' : 'False' },
    Failure: failure !== undefined && { status: 'True', reason: 'FailedCreate', message: failure },
    RestartRequired: isOutdated && { status: 'True', message: 'the template has changed since the VM started' },
  };
  const waiting = status.volumeRequests?.filter(
    (request) => !jsonEqual(afterVolumeRequest(spec.template.spec, request), spec.template.spec),
  );
  return {
    ...status,
    created: vmi ? true : undefined,
    ready: ready || undefined,
    // It is recorded whether or not anything came of it, as soon as the VM has ever had a VMI.
    runStrategy: vmi || status.runStrategy ? strategyOf(vm) : undefined,
    stateChangeRequests: unlessEmpty(status.stateChangeRequests?.slice(isRequestDone(vm, vmi) ? 1 : 0)),
    volumeRequests: unlessEmpty(waiting),
    printableStatus: printable(vm, vmi, findings),
    conditions: withConditions(status.conditions, verdicts),
  };
}
