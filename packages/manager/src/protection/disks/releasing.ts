import type { Side } from '../facts.ts';
import { routine, type Wait } from '../plan.ts';

/** For a site whose DRBDResource is being deleted. */
export function isReleasing({ name, resource, report, isHeard }: Side): Wait {
  if (report?.problem) return { ...report.problem, message: `On ${name}: ${report.problem.message}` };
  const node = resource?.status?.placement?.node;
  if (!node) return routine('Releasing', `The holder pods and DRBD's claims are being removed on ${name}.`);
  const advice = isHeard
    ? ''
    : ' Its agent is silent: if that node is off for good, delete it or taint it out-of-service.';
  return routine('Releasing', `DRBD is letting go of the disks on ${name}, node ${node}.${advice}`);
}
