import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { hooks, LABELS, protectionZones, SYSTEM_NAMESPACE } from '@site-recovery/api';
import {
  deployments,
  persistentVolumeClaims,
  secrets,
  validatingWebhookConfigurations,
  type ObjectName,
} from '@site-recovery/kube';
import {
  AUTHORITY_SECRET,
  DEFAULT_SETTINGS,
  GUARD_REGISTRATION,
  managerRegistrationName,
  programName,
  secretOf,
  textsOf,
  type ControlPlane,
} from '@site-recovery/manifests';
import { issueAuthority, issueLeaf, validFor, type KeyPair } from '../../packages/operator/src/certificates/issue.ts';
import { inZone, useLab, waitFor, ZONE_NAME, ZONE_NAMESPACE, type ClusterName } from '../harness/index.ts';
import { zoneOn, ZoneSteps } from '../harness/zone-steps.ts';

const lab = useLab({ zone: false });
const zones = new ZoneSteps(lab);

const DAY_MS = 86_400_000;
const LAG_MS = 2000;
const { certSecretName: LEAF_SECRET, containerPort } = DEFAULT_SETTINGS.webhook;
const dryRun = { dryRun: true };

/** One program's webhook server, with its Secrets and registration. */
class Server {
  constructor(
    readonly program: ControlPlane,
    readonly on: ClusterName,
    readonly namespace: string,
    readonly registration: ObjectName,
    /** Resolves if the API server got this program's answer to a create. */
    readonly create: () => Promise<unknown>,
  ) {}

  get cluster() {
    return lab.cluster(this.on);
  }

  named = (name: string) => ({ namespace: this.namespace, name });
  read = async (secret: string) => textsOf(await this.cluster.get(secrets, this.named(secret)));
  write = (secret: string, texts: Record<string, string>) =>
    this.cluster.patch(secrets, this.named(secret), { data: secretOf(this.named(secret), texts).data });
  writeLeaf = ({ cert, key }: KeyPair) => this.write(LEAF_SECRET, { 'tls.crt': cert, 'tls.key': key });
  leaf = async () => new X509Certificate((await this.read(LEAF_SECRET))['tls.crt']);

  async authority(): Promise<KeyPair> {
    const texts = await this.read(AUTHORITY_SECRET);
    return { cert: texts['ca.crt'], key: texts['ca.key'] };
  }

  async issue(lifetimeMs: number, { names, by }: { names?: string[]; by?: KeyPair } = {}) {
    const current = (await this.leaf()).subjectAltName!.split(', ').map((name) => name.replace('DNS:', ''));
    return issueLeaf(by ?? (await this.authority()), names ?? current, validFor(lifetimeMs, Date.now()));
  }

  async trusted() {
    const { webhooks } = (await this.cluster.get(validatingWebhookConfigurations, this.registration))!;
    return atob(webhooks![0].clientConfig.caBundle!);
  }

  async served() {
    const [{ address }] = await lab.processes(this.program, { cluster: this.on });
    const servername = `${programName(this.program)}-webhook.${this.namespace}.svc`;
    const socket = connect({ host: address, port: containerPort, servername, ca: await this.trusted() });
    await once(socket, 'secureConnect');
    const certificate = socket.getPeerX509Certificate()!;
    socket.destroy();
    return certificate;
  }

  async createAfresh() {
    await lab.closeWebhookConnections(this.on);
    await this.create();
  }

  /** Waits until the pod serves what the Secret holds: a fresh leaf from the present CA, which the registration trusts. */
  async untilSound() {
    await zones.nudge().catch(() => 'The operator cannot be nudged while its own webhook is broken.');
    await waitFor(`the ${this.program}'s certificate to be sound`, async () => {
      const [served, stored, { cert }] = await Promise.all([this.served(), this.leaf(), this.authority()]);
      expect(served.serialNumber).toBe(stored.serialNumber);
      expect(served.verify(new X509Certificate(cert).publicKey)).toBe(true);
      expect(Math.round((Date.parse(served.validTo) - Date.now()) / DAY_MS)).toBe(90);
      return true;
    });
  }
}

const forgedClaim = {
  metadata: { namespace: 'default', name: 'forged', labels: { [LABELS.protected]: 'forged' } },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
};

const operator = new Server('operator', 'manager', SYSTEM_NAMESPACE, { name: programName('operator') }, () =>
  lab.manager.create(protectionZones, zoneOn({ namespace: 'default', name: 'trial' }, 'cluster1', 'cluster2'), dryRun),
);
const manager = new Server(
  'manager',
  'manager',
  ZONE_NAMESPACE,
  { name: managerRegistrationName(ZONE_NAMESPACE) },
  () => lab.manager.create(hooks, { metadata: inZone('trial'), spec: { image: 'hook' } }, dryRun),
);
const workload = new Server('workload', 'cluster1', SYSTEM_NAMESPACE, { name: GUARD_REGISTRATION }, () =>
  expect(lab.cluster1.create(persistentVolumeClaims, forgedClaim, dryRun)).rejects.toThrow('denied the request'),
);
const SERVERS = [operator, manager, workload];

const forAll = <T>(work: (server: Server) => Promise<T>, servers = SERVERS) => Promise.all(servers.map(work));
const pids = () => forAll(async ({ program, on }) => (await lab.processes(program, { cluster: on }))[0].pid);

/** Creates without pause, each over a new TLS connection, for as long as `work` takes. Resolves to the failures. */
async function failuresDuring(servers: Server[], work: () => Promise<unknown>) {
  const failures: string[] = [];
  let [rounds, isDone] = [0, false];
  const stream = (async () => {
    for (; !isDone; rounds++)
      for (const server of servers) await server.createAfresh().catch((error) => failures.push(String(error)));
  })();
  await work().finally(() => (isDone = true));
  await stream;
  expect(rounds).toBeGreaterThan(10);
  return failures;
}

test('each certificate is issued before its pod is asked for, from a CA that lasts ten years', async () => {
  const firstVersions = await forAll(
    async ({ cluster, named, program }) => [
      await cluster.record(secrets, named(LEAF_SECRET)),
      await cluster.record(deployments, named(programName(program))),
    ],
    [manager, workload],
  );
  await lab.manager.create(protectionZones, zoneOn(inZone(ZONE_NAME), 'cluster1', 'cluster2'));
  await zones.untilAvailable();
  for (const recordings of firstVersions) {
    // The lab's clusters keep every kind in one etcd, whose revisions these are.
    const [secret, deployment] = await Promise.all(
      recordings.map(async (stop) => Number((await stop())[0].metadata.resourceVersion)),
    );
    expect(secret).toBeLessThan(deployment);
  }
  for (const server of SERVERS) {
    await server.untilSound();
    const { validTo } = new X509Certificate((await server.authority()).cert);
    expect(Math.round((Date.parse(validTo) - Date.now()) / DAY_MS)).toBe(3650);
  }
});

const editWebhook = (path: string, value: unknown) => (server: Server) =>
  server.cluster.jsonPatch(validatingWebhookConfigurations, server.registration, [
    { op: 'add', path: `/webhooks/0/${path}`, value },
  ]);
const stranger = () => issueAuthority(validFor(3650 * DAY_MS, Date.now()));

test.each<[string, (server: Server) => Promise<unknown>]>([
  ['its Secret is deleted', (server) => server.cluster.delete(secrets, server.named(LEAF_SECRET))],
  ['it is unparsable', (server) => server.writeLeaf({ cert: 'garbled', key: 'garbled' })],
  ['it has another key', async (server) => server.write(LEAF_SECRET, { 'tls.key': (await stranger()).key })],
  ['it lacks a name', async (server) => server.writeLeaf(await server.issue(90 * DAY_MS, { names: ['elsewhere'] }))],
  ['it has expired', async (server) => server.writeLeaf(await server.issue(-60_000))],
  [
    'another CA signed it',
    async (server) => server.writeLeaf(await server.issue(90 * DAY_MS, { by: await stranger() })),
  ],
  [
    'the registration trusts another CA',
    async (server) => editWebhook('clientConfig/caBundle', btoa((await stranger()).cert))(server),
  ],
  ['the registration trusts nothing', editWebhook('clientConfig/caBundle', '')],
])('every certificate is healed, with no restart, when %s', async (_fault, spoil) => {
  const running = await pids();
  await forAll(spoil);
  await forAll((server) => server.untilSound());
  for (const server of SERVERS)
    await waitFor(`the ${server.program} to answer`, () => server.createAfresh().then(() => true));
  expect(await pids()).toEqual(running);
});

describe('with mounted Secrets lagging, no create fails', () => {
  const untilStage = (server: Server, stage: string | undefined) =>
    waitFor(`the stage ${stage}`, () => server.read(AUTHORITY_SECRET), { until: (texts) => texts.stage === stage });

  /** Stands in for the day that the old CA is kept. */
  async function ageOverlap(server: Server) {
    await untilStage(server, 'switched');
    await server.write(AUTHORITY_SECRET, { since: new Date(Date.now() - 2 * DAY_MS).toISOString() });
  }

  async function untilOnlyNewAuthority(server: Server, old: KeyPair) {
    await zones.nudge();
    await untilStage(server, undefined);
    const { cert } = await server.authority();
    expect(cert).not.toBe(old.cert);
    await waitFor('the old CA to be dropped', () => server.trusted(), { until: (bundle) => bundle === cert });
    await server.untilSound();
  }

  beforeAll(() => lab.setSecretLag(LAG_MS));

  test('through a renewal of each leaf and a change of each CA', async () => {
    const running = await pids();
    const failures = await failuresDuring(SERVERS, () =>
      forAll(async (server) => {
        const [first, old] = [await server.leaf(), await server.authority()];
        await server.writeLeaf(await server.issue(DAY_MS));
        await server.untilSound();
        expect((await server.served()).serialNumber).not.toBe(first.serialNumber);

        await server.cluster.delete(secrets, server.named(AUTHORITY_SECRET));
        await zones.nudge();
        await untilStage(server, 'published');
        expect(await server.trusted()).toBe((await server.authority()).cert + old.cert);
        await server.untilSound();
        await ageOverlap(server);
        await untilOnlyNewAuthority(server, old);
      }),
    );
    expect(failures).toEqual([]);
    expect(await pids()).toEqual(running);
  });

  test('when the operator is killed at each stage of a change of CA', async () => {
    const servers = [manager, workload];
    const old = await forAll((server) => server.authority(), servers);
    const crashAfter = async (work: (server: Server) => Promise<unknown>) => {
      await forAll(work, servers);
      expect(await lab.kill('operator')).toBe(1);
      await lab.untilReady('operator');
    };
    const failures = await failuresDuring(servers, async () => {
      await crashAfter((server) => server.write(AUTHORITY_SECRET, { 'ca.key': 'lost' }));
      await crashAfter((server) => untilStage(server, 'published'));
      await crashAfter((server) => untilStage(server, 'switched'));
      await forAll((server) => server.untilSound(), servers);
      await crashAfter(ageOverlap);
      await waitFor('the operator to answer', () => zones.nudge());
      await Promise.all(servers.map((server, index) => untilOnlyNewAuthority(server, old[index])));
    });
    expect(failures).toEqual([]);
  });
});
