// The emergency commands, with the manager stopped, by a user who keeps to what the manual asks before and after each.
import { currentReplica, drbdResources, findCondition, peerOf, protectionRequests } from '@site-recovery/api';
import { keyOf, persistentVolumeClaims } from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import { protectionRequestFor, requestOf, unrest, waitFor, type RunningLab } from '../harness/standalone.ts';
import { RESCUED_VM as vm, type Site } from './plan.ts';

/** The user thinks better of it. Any other error in a disaster fails its seed. */
export class Forgone extends Error {}

/** Any API server or webhook may be away. */
const persist = (what: string, act: () => Promise<unknown>): Promise<unknown> =>
  waitFor(what, () => act().then(() => true));

async function withoutManager<T>(lab: RunningLab, work: (home: Site) => Promise<T>): Promise<T> {
  await lab.stop('manager');
  try {
    const { status } = await lab.manager.until(protectionRequests, requestOf(vm));
    return await work(status?.record?.active ?? 'cluster1');
  } finally {
    await lab.start('manager');
  }
}

/** A command that is interrupted says to run it again. */
function run(lab: RunningLab, site: Site, command: string): Promise<unknown> {
  const attempt = (): Promise<{ exitCode: number; stderr: string }> =>
    lab.cluster(site).tsrctl(['emergency', command, keyOf(vm), '--accept-risk']);
  return waitFor(`emergency ${command}`, attempt, { until: ({ exitCode }) => exitCode === 0 });
}

async function resume(lab: RunningLab): Promise<void> {
  await withoutManager(lab, (home) => run(lab, home, 'resume'));
}

/** Only over a source that is off, and only from a replica that has every write, so that the audit can stay strict. */
async function promoteOver(lab: RunningLab, home: Site): Promise<boolean> {
  const request = await lab.manager.until(protectionRequests, requestOf(vm));
  const replica = await lab.cluster(peerOf(home)).until(drbdResources, vm);
  if (request.status?.record?.grant !== 0 || !currentReplica(replica)?.confirmed) return false;
  await run(lab, peerOf(home), 'promote');
  return true;
}

async function promote(lab: RunningLab): Promise<void> {
  const { home, node, isPromoted } = await withoutManager(lab, async (home) => {
    const node = (await lab.cluster(home).until(drbdResources, vm)).status?.placement?.node;
    if (!node) throw new Forgone('the source is between nodes');
    await persist('the node to be off', () => lab.powerOff(node));
    return { home, node, isPromoted: await promoteOver(lab, home) };
  });
  const adopted = await lab.manager
    .until(protectionRequests, requestOf(vm), ({ status }) => !isPromoted || status?.record?.active !== home)
    .finally(() => persist('the node to be on', () => lab.powerOn(node)));
  if (!isPromoted) throw new Forgone('the replica is stale, so the user leaves it');
  await lab.manager.until(
    protectionRequests,
    requestOf(vm),
    (request) =>
      findCondition(request, 'Ready')?.reason === 'Diverged' ||
      (!unrest(request) && request.status?.activeCluster !== home),
  );
  const resolveDivergence = { discardCluster: home, epoch: adopted.status?.record?.epoch };
  await persist('the decision', () =>
    lab.manager.patch(protectionRequests, requestOf(vm), { spec: { resolveDivergence } }),
  );
}

/** Afterwards the user deletes the request and what it kept, and protects the VM again. */
async function unprotect(lab: RunningLab): Promise<void> {
  const home = await withoutManager(lab, (site) => run(lab, site, 'unprotect').then(() => site));
  const [away, claim] = [lab.cluster(peerOf(home)), { ...vm, name: `${vm.name}-disk0` }];
  await persist('the request to go', () => lab.unprotect(vm));
  await persist('the standby to go', () => away.delete(virtualMachines, vm));
  await persist('the replica to go', () => away.delete(persistentVolumeClaims, claim));
  const request = protectionRequestFor(vm, { sourceCluster: home });
  await persist('a new request', () => lab.manager.apply(protectionRequests, request));
}

export const EMERGENCIES = { resume, promote, unprotect };
