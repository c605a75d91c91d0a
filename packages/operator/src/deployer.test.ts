import type { KubeClient } from '@site-recovery/kube';
import { Deployer } from './deployer.ts';

const owner = (kind: string, uid: string) => ({ apiVersion: 'v1', kind, name: uid, uid });

const serviceOwnedBy = (...ownerReferences: ReturnType<typeof owner>[]) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { namespace: 'system', name: 'webhook', ownerReferences },
});

test("a manifest made before an upgrade began leaves the new version's role as an owner, and no other kind", async () => {
  const [oldRole, newRole] = [owner('ClusterRole', 'old'), owner('ClusterRole', 'new')];
  const client = {
    get: () => Promise.resolve(serviceOwnedBy(oldRole, newRole, owner('ConfigMap', 'drift'))),
    replace: (_resource: unknown, object: unknown) => Promise.resolve(object),
  };
  const stored = await new Deployer(client as unknown as KubeClient, 'replace').converge(serviceOwnedBy(oldRole));
  expect(stored.metadata.ownerReferences).toEqual([oldRole, newRole]);
});
