import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  findCondition,
  protectionGroups,
  protectionRequests,
  protectionZones,
  serviceAccountUser,
  SYSTEM_NAMESPACE,
} from '@site-recovery/api';
import {
  customResourceDefinitions,
  isForbidden,
  keyOf,
  namespaces,
  roles,
  secrets,
  services,
  type ObjectName,
} from '@site-recovery/kube';
import { managerAccount, PRODUCT_SELECTOR, vetKubeconfig, zoneCredentialAccount } from '@site-recovery/manifests';
import {
  inZone,
  MISSING_IMAGE,
  protectionRequestFor,
  requestOf,
  story,
  useLab,
  waitFor,
  ZONE_NAME,
  ZONE_NAMESPACE,
  type Cluster,
} from '../harness/index.ts';
import { untilReason } from '../harness/protection.ts';
import { Transcripts } from '../harness/transcripts.ts';
import { editKubeconfig, zoneOn, ZoneSteps } from '../harness/zone-steps.ts';
import { VIRTUALIZATION } from '../lab/kubevirt/install.ts';
import { freePort, LOCALHOST } from '../lab/network/loopback.ts';
import { startOldApiServer, type OldApiServer } from '../lab/network/old-api-server.ts';

const lab = useLab({ zone: false, secondPair: true });
const step = story();
const zones = new ZoneSteps(lab);
const examples = new Transcripts(lab, 'troubleshooting.md', 'Zones');

const VALIDATED = 'ClustersValidated';
const PROD = inZone(ZONE_NAME);
const RIVALS = ['a', 'b'].map((name) => ({ namespace: `dr-${name}`, name }));
const FOREIGN_SERVICE = { namespace: SYSTEM_NAMESPACE, name: 'site-recovery-workload-webhook' };
const succeeded = { exitCode: 0 };

const folder = mkdtempSync(join(tmpdir(), 'zones-'));
let sound: string;
let oldServer: OldApiServer;
let other: ObjectName;

/** Waits for the reason, and runs the troubleshooting page's example of it. */
async function untilInvalid(reason: string) {
  await zones.untilReason(VALIDATED, reason);
  await examples.run(`\`${reason}\``);
}

async function labelledOurs(cluster: Cluster, kinds: string, ...args: string[]) {
  const { stdout, ...rest } = await cluster.kubectl(['get', kinds, '-l', PRODUCT_SELECTOR, '-o', 'name', ...args]);
  expect(rest).toMatchObject(succeeded);
  return stdout.split('\n').filter(Boolean);
}

beforeAll(async () => {
  sound = await zones.kubeconfigOf('cluster2');
  oldServer = await startOldApiServer(vetKubeconfig(Buffer.from(sound)).cluster, 'v1.29.9');
});

afterAll(() => {
  oldServer.close();
  rmSync(folder, { recursive: true });
});

step('of two zones that race for two clusters one gets both, and the other gets them once it is deleted', async () => {
  for (const { namespace } of RIVALS) {
    const made = await Promise.all(
      (['cluster3', 'cluster4'] as const).map((site) => zones.credential('create', namespace, site)),
    );
    expect(made).toMatchObject([succeeded, succeeded]);
  }
  await Promise.all(RIVALS.map((zone) => lab.manager.create(protectionZones, zoneOn(zone, 'cluster3', 'cluster4'))));
  const holder = await waitFor('a zone to claim cluster3', () => zones.holderOf('cluster3'));
  const winner = RIVALS.find((zone) => keyOf(zone) === holder)!;
  other = RIVALS.find((zone) => zone !== winner)!;
  await zones.untilAvailable(winner);
  await zones.untilReason(VALIDATED, 'ClusterAlreadyClaimed', { zone: other, saying: holder });
  expect(await zones.holderOf('cluster4')).toBe(holder);

  await lab.manager.delete(protectionZones, winner);
  await lab.manager.untilGone(protectionZones, winner);
  await zones.untilAvailable(other);
  expect([await zones.holderOf('cluster3'), await zones.holderOf('cluster4')]).toEqual([keyOf(other), keyOf(other)]);
});

describe('a new zone claims nothing, and says why, while', () => {
  const unclaimed = (name: string, play: () => Promise<void>) =>
    step(name, async () => {
      await play();
      expect(await zones.holderOf('cluster1')).toBeUndefined();
    });

  unclaimed('its kubeconfig would run a program or read a file, neither of which happens', async () => {
    const [ran, tokenFile] = ['ran', 'token'].map((name) => join(folder, name));
    writeFileSync(tokenFile, 'from-a-local-file');
    const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [ran] };
    await zones.pointCluster2At(editKubeconfig(sound, oldServer.address, { tokenFile }));
    await lab.manager.create(protectionZones, zoneOn(PROD, 'cluster1', 'cluster2'));
    await zones.untilReason(VALIDATED, 'KubeconfigInvalid', { saying: 'tokenFile would read a local file' });
    await zones.pointCluster2At(editKubeconfig(sound, oldServer.address, { exec }));
    await zones.untilReason(VALIDATED, 'KubeconfigInvalid', { saying: 'exec' });
    await examples.run('`KubeconfigInvalid`');
    expect({ ran: existsSync(ran), sent: oldServer.credentialsSeen }).toEqual({ ran: false, sent: [] });
  });

  unclaimed('it is not validated, so that requests are refused', async () => {
    const request = protectionRequestFor({ namespace: 'shop', name: 'early' });
    const refusal = () => lab.manager.create(protectionRequests, request, { dryRun: true }).catch(String);
    await waitFor('the manager to answer', refusal, { until: (text) => String(text).includes('KubeconfigInvalid') });
    await examples.run('`must have ClustersValidated=True first`');
  });

  unclaimed('a cluster does not accept its token', async () => {
    await zones.pointCluster2At(editKubeconfig(sound, {}, { token: 'revoked' }));
    await zones.untilReason(VALIDATED, 'KubeconfigInvalid', { saying: 'does not accept its credential' });
  });

  unclaimed('a cluster has never answered', async () => {
    await zones.pointCluster2At(editKubeconfig(sound, { server: `https://${LOCALHOST}:${await freePort()}` }));
    await untilInvalid('ClusterUnreachable');
  });

  unclaimed('both kubeconfigs reach one cluster', async () => {
    await zones.pointCluster2At(await zones.kubeconfigOf('cluster1'));
    await untilInvalid('DuplicateCluster');
  });

  unclaimed('another zone holds a cluster', async () => {
    await zones.pointCluster2At(await zones.kubeconfigOf('cluster4', other.namespace));
    await untilInvalid('ClusterAlreadyClaimed');
  });

  unclaimed('a cluster is too old', async () => {
    await zones.pointCluster2At(editKubeconfig(sound, oldServer.address));
    await untilInvalid('UnsupportedVersion');
  });
});

step("with the right kubeconfig it claims both clusters by their identity, but spares a user's Service", async () => {
  await lab.cluster2.create(services, { metadata: FOREIGN_SERVICE, spec: { ports: [{ port: 80 }] } });
  await zones.pointCluster2At(sound);
  await zones.untilReason('ControlPlanesReady', 'ForeignObject');
  await examples.run('`ControlPlanesReady` is false');
  expect((await lab.cluster2.get(services, FOREIGN_SERVICE))?.spec?.ports).toMatchObject([{ port: 80 }]);

  await lab.cluster2.delete(services, FOREIGN_SERVICE);
  const { status } = await zones.untilAvailable();
  const homes = await Promise.all(
    [lab.cluster1, lab.cluster2].map((site) => site.get(namespaces, { name: 'kube-system' })),
  );
  expect(status?.clusters?.map(({ uid }) => uid)).toEqual(homes.map((home) => home?.metadata.uid));
  expect([await zones.holderOf('cluster1'), await zones.holderOf('cluster2')]).toEqual([keyOf(PROD), keyOf(PROD)]);
});

describe('an Available zone reports it, and recovers by itself, when', () => {
  const recovers = (name: string, play: () => Promise<void>) =>
    step(name, () => play().then(() => zones.untilAvailable()));

  recovers('its credential reaches another cluster', async () => {
    await zones.pointCluster2At(await zones.kubeconfigOf('cluster4', other.namespace));
    await untilInvalid('ClusterIdentityChanged');
  });

  recovers('its credential lacks a permission', async () => {
    const role = (await lab.cluster2.get(roles, { namespace: SYSTEM_NAMESPACE, name: zoneCredentialAccount.name }))!;
    role.rules!.find(({ apiGroups }) => apiGroups?.includes('apps'))!.verbs = ['get', 'create'];
    await lab.cluster2.replace(roles, role);
    await zones.untilReason(VALIDATED, 'InsufficientClusterPermissions');
    expect(await zones.credential('inspect', ZONE_NAMESPACE, 'cluster2')).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining('cannot update, delete deployments.apps'),
    });
    await examples.run('`InsufficientClusterPermissions`');
  });

  recovers('the SCC of the agent is missing', async () => {
    expect(await lab.cluster2.kubectl(['delete', 'securitycontextconstraints/privileged'])).toMatchObject(succeeded);
    await untilInvalid('SCCPrerequisiteMissing');
    await lab.cluster2.applyAll(VIRTUALIZATION.filter(({ kind }) => kind === 'SecurityContextConstraints'));
  });

  recovers('KubeVirt is missing', async () => {
    const crd = { name: 'virtualmachines.kubevirt.io' };
    const { versions } = (await lab.cluster2.get(customResourceDefinitions, crd))!.spec;
    const unserved = versions.map((version) => ({ ...version, served: false }));
    await lab.cluster2.patch(customResourceDefinitions, crd, { spec: { versions: unserved } });
    await untilInvalid('KubeVirtNotInstalled');
    await lab.cluster2.patch(customResourceDefinitions, crd, { spec: { versions } });
  });

  recovers('a module loader cannot start', async () => {
    await zones.editCluster2('moduleLoader', { image: `lab.invalid/${MISSING_IMAGE}` });
    await zones.untilReason('NodesReady', 'ModuleLoaderFailed');
    await examples.run('`NodesReady` is false');
    await zones.editCluster2('moduleLoader', {});
  });

  recovers('a cluster falls silent, which leaves it validated', async () => {
    await lab.cut('cluster2');
    await zones.untilReason('ClustersReachable', 'ClusterUnreachable');
    await examples.run('`ClustersReachable` is false');
    await lab.heal('cluster2');
  });
});

describe('two zones', () => {
  const vm = { namespace: 'shop', name: 'vm' };

  step("each look for a VM on their own clusters, and neither manager can read the other's namespace", async () => {
    await lab.createVm(vm);
    const request = protectionRequestFor(vm, { sourceCluster: 'cluster3' });
    const theirs = { ...request.metadata, namespace: other.namespace };
    await lab.manager.create(protectionRequests, { ...request, metadata: theirs });
    await lab.protect(vm);
    const waiting = await lab.manager.until(protectionRequests, theirs, (found) => findCondition(found, 'Ready'));
    expect(findCondition(waiting, 'Ready')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('cluster3'),
    });

    const impersonate = { user: serviceAccountUser(other.namespace, managerAccount.name) };
    expect(await lab.manager.list(protectionRequests, { namespace: other.namespace, impersonate })).toHaveLength(1);
    for (const kind of [protectionRequests, secrets]) {
      const refusal = await lab.manager
        .list<unknown>(kind, { namespace: ZONE_NAMESPACE, impersonate })
        .catch((error) => error);
      expect(isForbidden(refusal)).toBe(true);
    }
    await lab.manager.delete(protectionRequests, theirs);
    await lab.manager.untilGone(protectionRequests, theirs);
    await untilReason(lab, vm, 'Protected');
  });

  step('nothing can be taken away from under a protected VM', async () => {
    await expect(lab.manager.delete(protectionZones, PROD)).rejects.toThrow(requestOf(vm).name);
    const refusals = await Promise.all([
      zones.credential('delete', ZONE_NAMESPACE, 'cluster2'),
      lab.cluster2.tsrctl(['uninstall', '--yes']),
    ]);
    expect(refusals).toMatchObject([
      { exitCode: 1, stderr: expect.stringContaining('uses this credential') },
      { exitCode: 1, stderr: expect.stringContaining('still has 1 protected VM (shop/vm)') },
    ]);
    await lab.unprotect(vm);
  });

  step('deleting one waits for a silent cluster, then frees both, and leaves the other zone alone', async () => {
    await lab.createGroup('empty', [vm], { sourceCluster: 'cluster1' });
    await lab.cut('cluster2');
    await lab.manager.delete(protectionZones, PROD);
    await zones.untilReason('CleanedUp', 'ClusterNotFreed');
    await examples.run('A zone stays `Terminating`');
    await lab.heal('cluster2');
    await lab.manager.untilGone(protectionZones, PROD);

    expect(await lab.manager.list(protectionGroups)).toEqual([]);
    expect(await labelledOurs(lab.manager, 'deployments,services,secrets,roles', '-n', ZONE_NAMESPACE)).toEqual([]);
    for (const site of [lab.cluster1, lab.cluster2]) {
      const kinds =
        'deployments,daemonsets,services,leases,validatingwebhookconfigurations,mutatingwebhookconfigurations';
      expect(await labelledOurs(site, kinds, '-A')).toEqual([]);
    }
    await zones.untilAvailable(other);
  });

  step('zone-credential delete and uninstall then leave nothing of ours, and the VM runs on', async () => {
    expect(await zones.credential('delete', ZONE_NAMESPACE, 'cluster1')).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining('revoked 1 token'),
    });
    expect(await zones.kubeconfigOf('cluster1')).toBe('');
    const left = () => labelledOurs(lab.cluster1, 'clusterroles,clusterrolebindings,crds,namespaces');
    const before = await left();
    expect(await lab.cluster1.tsrctl(['uninstall', '--dry-run'])).toMatchObject(succeeded);
    expect(await left()).toEqual(before);
    expect(await lab.cluster1.tsrctl(['uninstall', '--yes'])).toMatchObject(succeeded);
    await waitFor('everything of ours to go', left, { until: (found) => found.length === 0 });
    expect(await lab.untilWriting(vm, 'cluster1')).toMatchObject({ lost: 0 });
  });
});

step("every example in the troubleshooting page's chapter on zones has been run", () => {
  expect(examples.headingsNotRun).toEqual([]);
});
