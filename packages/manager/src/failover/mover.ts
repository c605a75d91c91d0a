// Takes one VM one action further: observe, decide, act.
import {
  peerOf,
  vmKey,
  type ClusterId,
  type FailoverRequest,
  type FailoverStep,
  type VmProgress,
} from '@site-recovery/api';
import type { FailoverIntent, Refusal } from '@site-recovery/arbitration';
import type { Arbiter } from '../arbitration/arbiter.ts';
import type { ManagerContext } from '../context.ts';
import { observeSite } from '../groups/observe.ts';
import type { Site } from '../sites/site.ts';
import { holdVm, liftHold, requestStart } from '../sites/vm-power.ts';
import { worksOnSource, type MemberAction, type MemberView } from './member.ts';

export const intentOf = ({ spec }: FailoverRequest, target: ClusterId): FailoverIntent => ({
  target,
  mode: spec.mode ?? 'planned',
  acceptDataLoss: spec.acceptDataLoss,
});

export class Mover {
  private readonly askedToStart = new Set<string>();

  constructor(
    private readonly context: ManagerContext,
    private readonly arbiter: Arbiter,
    private readonly requestName: string,
    private readonly intent: FailoverIntent,
  ) {}

  siteOf(step: FailoverStep['name']): Site {
    const { target } = this.intent;
    return this.context.sites[worksOnSource(step) ? peerOf(target) : target];
  }

  observe(step: FailoverStep['name'], progress: VmProgress): MemberView {
    const { context, arbiter, intent } = this;
    const [key, site, request] = [vmKey(progress), this.siteOf(step), context.requestFor(progress)];
    return {
      progress,
      mode: intent.mode,
      assessment: request && arbiter.assess(request),
      refusal: request && (step === 'Stop' || step === 'Demote') ? arbiter.refusal(request, intent) : undefined,
      site: observeSite(context, site.id),
      vm: site.vms.get(key),
      vmi: site.vmis.get(key),
      target: observeSite(context, intent.target),
      askedToStart: this.askedToStart.has(key),
    };
  }

  async perform(action: MemberAction, { progress, vm, site: { id } }: MemberView): Promise<Refusal | undefined> {
    const { context, arbiter } = this;
    const { target, acceptDataLoss } = this.intent;
    const [site, request] = [context.sites[id], context.requestFor(progress)];
    const operation = { name: this.requestName, zoneUid: context.zone()?.metadata.uid ?? '' };
    if (!request) return undefined;
    switch (action) {
      case 'beginHandover':
        return arbiter.beginHandover(request, target);
      case 'completeHandover':
        return arbiter.completeHandover(request, { target, operation });
      case 'takeOver':
        return arbiter.takeOver(request, { target, operation, acceptDataLoss });
      case 'cancelHandover':
        await arbiter.cancelHandover(request);
        break;
      case 'hold':
        if (vm) await holdVm(site, vm, 'Standby');
        break;
      case 'letGo':
        if (vm) await liftHold(site, vm);
        break;
      case 'start':
        if (vm) await requestStart(site, vm);
        this.askedToStart.add(vmKey(progress));
    }
    return undefined;
  }
}
