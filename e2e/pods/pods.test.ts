// The shipped chart and programs under a real kubelet. The zone's two workload clusters are the lab's.
import { randomUUID, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import {
  crdOf,
  drbdResources,
  frontendDevicePath,
  holderPodName,
  hooks,
  kindsServedOn,
  metadataClaimName,
  nodeReportOf,
  protectionRequests,
  protectionZones,
  SYSTEM_NAMESPACE,
} from '@site-recovery/api';
import {
  customResourceDefinitions,
  deployments,
  events,
  isConditionTrue,
  leases,
  mutatingWebhookConfigurations,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  secrets,
  services,
  validatingWebhookConfigurations,
} from '@site-recovery/kube';
import {
  agentDaemonSet,
  AUTHORITY_SECRET,
  DEFAULT_SETTINGS,
  PEER_KEY_SECRET,
  programName,
  secretOf,
  selectorOf,
  siteInstall,
  textsOf,
  workloadDeployment,
  type Component,
} from '@site-recovery/manifests';
import { findBacking, linkBacking } from '../../packages/agent/src/node/backings.ts';
import { backingLinks, resourceName } from '../../packages/agent/src/node/paths.ts';
import { issueLeaf, validFor } from '../../packages/operator/src/certificates/issue.ts';
import { holderPod } from '../../packages/workload/src/placement/holder.ts';
import { frontend } from '../../packages/workload/src/placement/volumes.ts';
import {
  CHECKOUT,
  Cluster,
  inZone,
  output,
  protectionRequestFor,
  startLab,
  waitFor,
  ZONE_NAME,
  ZONE_NAMESPACE,
  type RunningLab,
} from '../harness/index.ts';
import { createCredential, createZone, linkTools } from '../lab/install.ts';
import { Layout } from '../lab/layout.ts';
import { NODE_NAME } from './node/addresses.ts';
import { startRealCluster } from './node/cluster.ts';
import { runInContainer } from './node/containerd.ts';
import { buildImages, IMAGE_REPOSITORY } from './node/images.ts';
import { installTools, type Tools } from './node/tools.ts';
import { shippedFiles } from './program-image.ts';
import { routeToSite } from './sites.ts';
import { localClaim } from './storage.ts';

// As OpenShift picks one: no file in the image belongs to it, and it has no name.
const ARBITRARY_UID = 1000650000;
const RESTRICTED = { 'pod-security.kubernetes.io/enforce': 'restricted' };
const CHART = join(CHECKOUT, 'charts', 'site-recovery');

const layout = new Layout('pods');
const zone = inZone(ZONE_NAME);
let tools: Tools;
let cluster: Cluster;
let startingSites: Promise<RunningLab>;

const helm = (command: string, ...args: string[]) =>
  output(tools.helm, [
    command,
    'site-recovery',
    ...args,
    `--namespace=${SYSTEM_NAMESPACE}`,
    `--kubeconfig=${cluster.kubeconfig}`,
  ]);
const release = (tag: string) => [
  CHART,
  `--set=image.repository=${IMAGE_REPOSITORY},image.tag=${tag}`,
  '--wait',
  '--timeout=180s',
];
const podsOf = (program: Component) => cluster.list(pods, { labelSelector: selectorOf(program) });
const registrations = async () =>
  (await Promise.all([cluster.list(mutatingWebhookConfigurations), cluster.list(validatingWebhookConfigurations)]))
    .flat()
    .map(({ metadata }) => metadata.name);

/** Keeps the operator's webhooks and the manager's busy during `change`, and resolves to what they answered. */
async function admissionsDuring(change: () => Promise<unknown>) {
  const { spec } = await cluster.until(protectionZones, zone);
  const writes = [
    () =>
      cluster.create(protectionZones, { metadata: { namespace: 'default', name: 'trial' }, spec }, { dryRun: true }),
    () => cluster.create(hooks, { metadata: inZone('trial'), spec: { image: 'announce' } }, { dryRun: true }),
  ];
  const outcome = { admitted: 0, failures: [] as string[] };
  let changing = true;
  const writers = writes.map(async (write) => {
    for (; changing; await sleep(20))
      await write().then(
        () => outcome.admitted++,
        (error) => outcome.failures.push(error.message),
      );
  });
  await Promise.all([change().finally(() => (changing = false)), ...writers]);
  return outcome;
}

beforeAll(async () => {
  tools = await installTools();
  await startRealCluster(layout, tools, buildImages(tools.node, shippedFiles(), String(ARBITRARY_UID)));
  startingSites = startLab('pods-sites', { operator: false });
  linkTools(layout, tools.kubernetes.kubectl);
  cluster = new Cluster('manager', layout);
  for (const name of [SYSTEM_NAMESPACE, ZONE_NAMESPACE]) {
    await cluster.applyAll({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels: RESTRICTED } });
  }
});

describe('the chart', () => {
  afterAll(async () => (await startingSites).down());

  test('installs, and takes a zone to Available with a 1/1 manager pod under restricted Pod Security', async () => {
    const [notes, sites] = await Promise.all([helm('install', ...release('installed')), startingSites]);
    expect(notes).toContain('tsrctl zone-credential create');
    for (const site of ['cluster1', 'cluster2'] as const) {
      await routeToSite(layout, sites.layout, site);
      await createCredential(layout, site);
    }
    // kube-proxy routes to a pod up to a second after it is ready.
    const trial = () => cluster.create(hooks, { metadata: inZone('trial'), spec: { image: 'announce' } }).catch(String);
    await waitFor("the operator's first answer", trial, {
      until: (answer) => String(answer).includes('denied the request'),
    });
    await createZone(cluster, {});
    const selector = '--selector=app.kubernetes.io/component=manager-control-plane';
    const { stdout } = await cluster.kubectl([
      'get',
      'pods',
      `--namespace=${ZONE_NAMESPACE}`,
      selector,
      '--no-headers',
    ]);
    expect(stdout).toMatch(/^site-recovery-manager-\S+ +1\/1 +Running +0 +\S+\n$/);
  });

  test("a denial comes back through the manager's ClusterIP Service", async () => {
    const request = protectionRequestFor(
      { namespace: 'shop', name: 'vm' },
      { replicationConfig: { replicationProtocol: 'A' } },
    );
    await expect(cluster.create(protectionRequests, request)).rejects.toThrow(
      'admission webhook "vprotectionrequest-v1alpha1.siterecovery.trilio.io" denied the request: ' +
        'spec.replicationConfig.replicationProtocol: Invalid value: "A": ReplicationProtocolA is not supported yet',
    );
  });

  test('a certificate near its expiry is renewed, and the running pod serves the new one from its mount', async () => {
    const secret = inZone('webhook-server-cert');
    const leaf = async () => new X509Certificate(textsOf(await cluster.get(secrets, secret))['tls.crt']);
    const { spec } = await cluster.until(services, inZone(`${programName('manager')}-webhook`));
    const signing = textsOf(await cluster.get(secrets, inZone(AUTHORITY_SECRET)));
    const names = (await leaf()).subjectAltName.replaceAll('DNS:', '').split(', ');
    async function served() {
      const socket = connect({ host: spec.clusterIP, port: 443, servername: names[0], ca: signing['ca.crt'] });
      await once(socket, 'secureConnect');
      const { serialNumber } = socket.getPeerX509Certificate();
      socket.destroy();
      return serialNumber;
    }
    const [podsBefore, first] = await Promise.all([podsOf('manager'), served()]);
    const authority = { cert: signing['ca.crt'], key: signing['ca.key'] };
    const { cert, key } = await issueLeaf(authority, names, validFor(86_400_000, Date.now()));

    const { failures } = await admissionsDuring(async () => {
      await cluster.patch(secrets, secret, { data: secretOf(secret, { 'tls.crt': cert, 'tls.key': key }).data });
      const renewed = await waitFor('a renewal', leaf, {
        until: ({ validTo }) => Date.parse(validTo) > Date.now() + 30 * 86_400_000,
      });
      expect(renewed.serialNumber).not.toBe(first);
      await waitFor('the pod to serve it', served, { until: (serial) => serial === renewed.serialNumber });
    });
    expect(failures).toEqual([]);
    const containers = (found: typeof podsBefore) => found.map(({ status }) => status.containerStatuses[0].containerID);
    expect(containers(await podsOf('manager'))).toEqual(containers(podsBefore));
  });

  test('an upgrade rolls the operator and the manager with no failed admission', async () => {
    const images = async () =>
      [...(await podsOf('operator')), ...(await podsOf('manager'))].map(({ spec }) => spec.containers[0].image);
    const { admitted, failures } = await admissionsDuring(async () => {
      await helm('upgrade', ...release('upgraded'));
      const until = (all: string[]) => all.length === 2 && all.every((image) => image.endsWith(':upgraded'));
      await waitFor('the old pods to be gone', images, { until });
    });
    expect(failures).toEqual([]);
    expect(admitted).toBeGreaterThan(50);
    await cluster.untilPhase(protectionZones, zone, 'Available');
  });

  test("an uninstall leaves no webhook registration, and keeps the CRDs and the user's resources", async () => {
    const hook = await cluster.create(hooks, { metadata: inZone('announce'), spec: { image: 'announce' } });
    expect(await registrations()).toHaveLength(4);
    await helm('uninstall');
    await waitFor('the registrations to go', registrations, { until: (names) => names.length === 0 });
    await cluster.untilGone(deployments, { namespace: SYSTEM_NAMESPACE, name: programName('operator') });
    expect(await cluster.list(customResourceDefinitions)).toHaveLength(kindsServedOn('manager').length);
    expect(await cluster.get(hooks, hook.metadata)).toEqual(hook);
    expect((await cluster.until(protectionZones, zone)).metadata.deletionTimestamp).toBeUndefined();
  });
});

// The machine has neither DRBD nor the device mapper, so a link to the backing device stands in for theirs.
describe('as a workload cluster', () => {
  const settings = { ...DEFAULT_SETTINGS, image: `${IMAGE_REPOSITORY}:installed` };
  const site = {
    name: 'here',
    clusterID: 'cluster1',
    kubeconfigSecretRef: {},
    moduleLoader: { enabled: false },
  } as const;
  const vm = { namespace: 'default', name: 'vm', uid: randomUUID() };
  const resource: any = { metadata: vm, spec: {}, status: { mobility: 'Migratable' } };
  const bytes = 16 * 2 ** 20;
  let agent: any;

  // The garbage collector would remove what belongs to a DRBDResource that does not exist.
  const unowned = (object: any) => ({ ...object, metadata: { ...object.metadata, ownerReferences: [] } });
  const untilReady = async (program: 'workload' | 'agent') => {
    const until = (found: any[]) => isConditionTrue(found[0]?.status.conditions, 'Ready');
    return (await waitFor(`the ${program} pod`, () => podsOf(program), { until }))[0];
  };

  beforeAll(async () => {
    const [namespace, ...accounts] = siteInstall();
    await cluster.applyAll(crdOf(drbdResources), accounts, workloadDeployment(settings, site));
    await untilReady('workload');
    // It would place and remove what these tests make by hand.
    await cluster.delete(deployments, { namespace: SYSTEM_NAMESPACE, name: programName('workload') });
    const peerKey = secretOf(
      { namespace: SYSTEM_NAMESPACE, name: PEER_KEY_SECRET.name },
      { [PEER_KEY_SECRET.key]: 'key' },
    );
    await cluster.applyAll(namespace, peerKey, agentDaemonSet(settings, site));
    const { containerID } = (await untilReady('agent')).status.containerStatuses[0];
    const run = (command: string, args: string[]) => runInContainer(containerID, [command, ...args]);
    const readFile = (path: string) =>
      run('cat', [path]).then(({ exitCode, stdout }) => (exitCode ? undefined : stdout));
    agent = { run, readFile };
    await waitFor('the workload pod to go', () => podsOf('workload'), { until: (found) => found.length === 0 });
  });

  test('the agent says that the node has no DRBD', async () => {
    const [lease] = await waitFor('a heartbeat', () => cluster.list(leases, { labelSelector: selectorOf('agent') }), {
      until: (found) => found.length,
    });
    expect(nodeReportOf(lease).problem).toContain('the DRBD kernel module is not loaded');
  });

  async function holdAndOpen(volumeMode: 'Block' | 'Filesystem', number: number) {
    const disk = volumeMode.toLowerCase();
    const volume = {
      number,
      disk,
      backingClaim: `${disk}-data`,
      volumeMode,
      metadataBytes: bytes / 2,
      claimBytes: bytes,
      attach: true,
    };
    const metadataVolume = metadataClaimName(vm.name, disk);
    const data = await localClaim({ namespace: vm.namespace, name: volume.backingClaim }, volumeMode, bytes);
    const metadata = await localClaim({ namespace: vm.namespace, name: metadataVolume }, 'Block', volume.metadataBytes);
    await cluster.applyAll(data.objects, metadata.objects);
    const holder = await cluster.create(pods, unowned(holderPod(resource, volume, settings.image, undefined)));
    await cluster.untilPhase(pods, holder.metadata, 'Running');

    const placed = {
      ...volume,
      minor: number,
      holderUid: holder.metadata.uid,
      backingVolume: volume.backingClaim,
      metadataVolume,
    };
    const backing = await findBacking(agent, placed, false);
    expect(backing).toMatchObject({ bytes, isImage: volumeMode === 'Filesystem' });
    await linkBacking(agent, resourceName(vm), number, backing);
    const links = backingLinks(resourceName(vm), number);
    expect((await agent.run('head', [`--bytes=${metadataVolume.length}`, links.metadataPath])).stdout).toBe(
      metadataVolume,
    );
    await agent.run('ln', ['-s', links.dataPath, frontendDevicePath(vm.uid, number)]);

    const front = frontend(resource, volume, NODE_NAME);
    await cluster.create(persistentVolumes, front.volume);
    const claim = await cluster.create(persistentVolumeClaims, unowned(front.claim));
    const copy = [
      'dd',
      'if=/dev/disk',
      'of=/dev/disk',
      `bs=${volume.backingClaim.length}`,
      'count=1',
      'seek=1',
      'conv=ucase,fsync',
    ];
    const guest = await cluster.create(pods, {
      metadata: { namespace: vm.namespace, name: `guest-${disk}` },
      spec: {
        restartPolicy: 'Never',
        securityContext: { runAsUser: 0 },
        containers: [
          {
            name: 'guest',
            image: settings.image,
            command: copy,
            volumeDevices: [{ name: 'disk', devicePath: '/dev/disk' }],
          },
        ],
        volumes: [{ name: 'disk', persistentVolumeClaim: { claimName: claim.metadata.name } }],
      },
    });
    await cluster.untilPhase(pods, guest.metadata, 'Succeeded');
    expect(readFileSync(data.file, 'latin1').split('\0', 1)).toEqual([`${disk}-data${disk.toUpperCase()}-DATA`]);
  }

  test("the agent finds a holder's block device and disk.img, and a pod reads and writes each through its frontend's link", async () => {
    await Promise.all([holdAndOpen('Block', 0), holdAndOpen('Filesystem', 1)]);
  });

  test('a pod whose frontend has no device yet waits for it, and starts once the link is there', async () => {
    const volume: any = { number: 2, disk: 'late', claimBytes: bytes };
    const front = frontend(resource, volume, NODE_NAME);
    await cluster.create(persistentVolumes, front.volume);
    const claim = await cluster.create(persistentVolumeClaims, unowned(front.claim));
    const container = {
      name: 'guest',
      image: settings.image,
      command: ['head', '--bytes=1', '/dev/disk'],
      volumeDevices: [{ name: 'disk', devicePath: '/dev/disk' }],
    };
    const { metadata } = await cluster.create(pods, {
      metadata: { namespace: vm.namespace, name: 'guest-late' },
      spec: {
        restartPolicy: 'Never',
        securityContext: { runAsUser: 0 },
        containers: [container],
        volumes: [{ name: 'disk', persistentVolumeClaim: { claimName: claim.metadata.name } }],
      },
    });
    const complaints = () =>
      cluster.list(events, {
        namespace: vm.namespace,
        fieldSelector: { 'involvedObject.name': metadata.name, type: 'Warning' },
      });
    await waitFor('kubelet to miss the device', complaints, {
      until: (found) => found.some(({ message }) => message.includes(`${vm.uid}-2`)),
    });
    await agent.run('ln', ['-s', backingLinks(resourceName(vm), 0).dataPath, frontendDevicePath(vm.uid, 2)]);
    await cluster.untilPhase(pods, metadata, 'Succeeded');
  });

  test('a deleted holder that DRBD does not use ends at once, despite its long grace period', async () => {
    const holder = { namespace: vm.namespace, name: holderPodName(vm.name, 'block') };
    expect(await cluster.delete(pods, holder)).toBe(true);
    await cluster.untilGone(pods, holder);
    const reasons = (await cluster.list(events, { namespace: vm.namespace })).map(({ reason }) => reason);
    expect(reasons).toContain('Killing');
    expect(reasons).not.toContain('FailedPreStopHook');
  });
});
