import { CLUSTER_IDS, vmsOf, type ProtectionGroup } from '@site-recovery/api';
import { Controller, jsonEqual, type Cache, type ReconcileResult } from '@site-recovery/kube';
import type { Inspector } from '../verdict/observe.ts';
import { Inventory, SELECTING_KINDS, type Listed } from './inventory.ts';
import { NamespaceKeeper } from './keeper.ts';
import { isOurCopy } from './portable.ts';

const GATHER_MS = 200;
const RETRY_MS = 5000;

/** Keeps each group's spec.resources current on the other site. Its keys are namespaces. */
export function startApplications(inspector: Inspector): void {
  const { context, gaps } = inspector;
  const { program, sites, groups } = context;
  const controller = new Controller({ name: 'application', log: program.log, reconcile });
  const soon = (namespace = ''): void =>
    controller.addAfter(namespace, GATHER_MS + sites.cluster1.vms.byIndex('namespace', namespace).length);
  const wakeGroup = (group: ProtectionGroup | undefined): void =>
    new Set(vmsOf(group).map(({ namespace }) => namespace)).forEach((namespace) => soon(namespace));
  const wakeAll = (): void => groups.list().forEach(wakeGroup);

  function follow(cache: Cache<Listed>): void {
    cache.onHealthChange(wakeAll);
    cache.onChange((object, old) => {
      const namespace = (object ?? old)?.metadata.namespace ?? '';
      if (isOurCopy(object) || sites.cluster1.vms.hasAny('namespace', namespace)) soon(namespace);
    });
  }
  const inventories = {
    cluster1: new Inventory(sites.cluster1, follow),
    cluster2: new Inventory(sites.cluster2, follow),
  };
  const keeper = new NamespaceKeeper(inspector, inventories);

  async function reconcile(namespace: string): Promise<ReconcileResult> {
    if (CLUSTER_IDS.some((id) => !sites[id].reachable || sites[id].abandoned)) return undefined;
    const found = await keeper.keep(namespace);
    gaps.note(namespace, found);
    return found.some(({ reason }) => reason === 'ResourceRefused') ? { requeueAfterMs: RETRY_MS } : undefined;
  }

  groups.onChange((group, old) => {
    const [now, before] = [group, old].map((each) => [
      each?.metadata.generation,
      each?.status?.activeCluster,
      each?.status?.virtualMachines,
    ]);
    if (!jsonEqual(now, before)) [group, old].forEach(wakeGroup);
  });
  context.zones.onChange((zone, old) => {
    if (!jsonEqual(zone?.spec.mappings?.subnets, old?.spec.mappings?.subnets)) wakeAll();
  });
  for (const id of CLUSTER_IDS) {
    SELECTING_KINDS.forEach((kind) => inventories[id].of(kind));
    sites[id].onReachabilityChange(wakeAll);
    sites[id].vms.onChange((vm, old) => {
      if (!jsonEqual(vm?.spec.template.metadata?.labels, old?.spec.template.metadata?.labels))
        soon((vm ?? old)?.metadata.namespace);
    });
  }
  wakeAll();
  program.run(controller);
}
