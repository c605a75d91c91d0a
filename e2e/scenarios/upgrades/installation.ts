import { SYSTEM_NAMESPACE } from '@site-recovery/api';
import {
  mutatingWebhookConfigurations,
  pods,
  services,
  validatingWebhookConfigurations,
  type KubeObject,
  type PodSpec,
  type Stored,
} from '@site-recovery/kube';
import { PRODUCT_SELECTOR, selectorOf, type Component } from '@site-recovery/manifests';
import { waitFor, type Cluster } from '../../harness/standalone.ts';

/** What the operator's role owns: every webhook registration, and its Service. */
export async function ownedByRole(manager: Cluster): Promise<Stored<KubeObject>[]> {
  const selection = { labelSelector: PRODUCT_SELECTOR };
  const lists = await Promise.all([
    manager.list(mutatingWebhookConfigurations, selection),
    manager.list(validatingWebhookConfigurations, selection),
    manager.list(services, { ...selection, namespace: SYSTEM_NAMESPACE }),
  ]);
  return lists.flat();
}

/** An object that vanished, however briefly, comes back with another UID. */
export const identitiesOf = (objects: Stored<KubeObject>[]): string[] =>
  objects.map(({ kind, metadata }) => `${kind} ${metadata.name} ${metadata.uid}`);

/** Resolves once the program has pods, and all of them pass the check. Those that are being deleted count. */
export async function untilAllPods(
  cluster: Cluster,
  program: Component,
  check: (spec: PodSpec) => boolean,
): Promise<void> {
  const verdicts = async (): Promise<[string, boolean][]> =>
    (await cluster.list(pods, { labelSelector: selectorOf(program) })).map(({ metadata, spec }) => [
      metadata.name,
      spec !== undefined && check(spec),
    ]);
  await waitFor(`every ${program} pod on ${cluster.name} to pass ${String(check)}`, verdicts, {
    until: (all) => all.length > 0 && all.every(([, passes]) => passes),
    intervalMs: 300,
  });
}
