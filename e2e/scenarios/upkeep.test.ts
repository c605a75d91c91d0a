// What keeps a zone working for years: repair of drift, and rotation of its credentials.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findCondition, protectionZones, SITE_CREDENTIALS_SECRET, SYSTEM_NAMESPACE } from '@site-recovery/api';
import {
  daemonSets,
  deployments,
  events,
  isUnauthorized,
  KubeClient,
  kubeConfigFromString,
  leases,
  mutatingWebhookConfigurations,
  roleBindings,
  roles,
  secrets,
  selfSubjectReviews,
  services,
  validatingWebhookConfigurations,
  type ObjectName,
  type Resource,
} from '@site-recovery/kube';
import {
  CLAIM_LEASE,
  GUARD_REGISTRATION,
  managerRegistrationName,
  PEER_KEY_SECRET,
  programName,
  vetKubeconfig,
} from '@site-recovery/manifests';
import { inZone, useLab, waitFor, ZONE_NAME, ZONE_NAMESPACE, type ClusterName } from '../harness/index.ts';
import { INTACT, verdictOn } from '../harness/protection.ts';
import { ZoneSteps } from '../harness/zone-steps.ts';

const lab = useLab();
const zones = new ZoneSteps(lab);

const PROD = inZone(ZONE_NAME);
const inSystem = (name: string) => ({ namespace: SYSTEM_NAMESPACE, name });
const tokensSeen: string[] = [];

interface Drift {
  on: ClusterName;
  kind: Resource<any>;
  target: ObjectName;
  /** What must come back. */
  read(object: any): unknown;
  /** A JSON pointer and a wrong value for it. */
  wrong: [string, unknown];
}

const podOf = ({ spec }: any) => spec.template.spec;
const portsOf = ({ spec }: any) => [spec.ports, spec.selector];
const webhooksOf = ({ webhooks }: any) => webhooks;
const dataOf = ({ data }: any) => data;
const driftIn = (
  on: ClusterName,
  kind: Resource<any>,
  target: ObjectName,
  read: Drift['read'],
  ...wrong: Drift['wrong']
): Drift => ({ on, kind, target, read, wrong });

const ELSEWHERE: Drift['wrong'] = ['/spec/template/spec/nodeSelector', { rack: 'none' }];
const NO_PODS: Drift['wrong'] = ['/spec/selector/team', 'other'];
const OUT_OF_PLAY: Drift['wrong'] = ['/webhooks/0/objectSelector', { matchLabels: { never: 'set' } }];
const FAIL_OPEN: Drift['wrong'] = ['/webhooks/0/failurePolicy', 'Ignore'];
const [OPERATOR, MANAGER, WORKLOAD, AGENT] = (['operator', 'manager', 'workload', 'agent'] as const).map(programName);
const REGISTRATIONS = [
  ['manager', OPERATOR],
  ['manager', managerRegistrationName(ZONE_NAMESPACE)],
  ['cluster2', GUARD_REGISTRATION],
] as const;

const DRIFTS: Drift[] = [
  ...REGISTRATIONS.flatMap(([on, name]) => [
    driftIn(on, validatingWebhookConfigurations, { name }, webhooksOf, ...OUT_OF_PLAY),
    driftIn(on, mutatingWebhookConfigurations, { name }, webhooksOf, ...FAIL_OPEN),
  ]),
  driftIn('manager', services, inSystem(`${OPERATOR}-webhook`), portsOf, ...NO_PODS),
  driftIn('manager', services, inZone(`${MANAGER}-webhook`), portsOf, ...NO_PODS),
  driftIn('manager', deployments, inZone(MANAGER), podOf, ...ELSEWHERE),
  driftIn('manager', roles, inZone(MANAGER), ({ rules }) => rules, '/rules', []),
  driftIn('manager', roleBindings, inZone(MANAGER), ({ subjects }) => subjects, '/subjects/0/name', 'other'),
  driftIn('manager', secrets, inZone(SITE_CREDENTIALS_SECRET), dataOf, '/data/cluster1', btoa('garbled')),
  driftIn('cluster2', services, inSystem(`${WORKLOAD}-webhook`), portsOf, ...NO_PODS),
  driftIn('cluster2', deployments, inSystem(WORKLOAD), podOf, ...ELSEWHERE),
  driftIn('cluster2', daemonSets, inSystem(AGENT), podOf, ...ELSEWHERE),
  driftIn('cluster2', secrets, inSystem(PEER_KEY_SECRET.name), dataOf, '/data/key', btoa('other')),
  driftIn('cluster2', leases, CLAIM_LEASE, ({ spec }) => spec.holderIdentity, '/spec/holderIdentity', ''),
];

async function isAccepted(kubeconfig: string) {
  const client = new KubeClient(kubeConfigFromString(kubeconfig));
  const review = client.create(selfSubjectReviews, {}).finally(() => client.close());
  return review.then(Boolean, (error) => (isUnauthorized(error) ? false : Promise.reject(error)));
}

async function kubeconfigsOfCluster1() {
  const both = [
    await zones.kubeconfigOf('cluster1'),
    (await zones.readSecret(inZone(SITE_CREDENTIALS_SECRET))).cluster1,
  ];
  tokensSeen.push(...both.map((kubeconfig) => vetKubeconfig(Buffer.from(kubeconfig)).user.token!));
  return both;
}

beforeAll(() => lab.protectedVm('shop'));

test.each([
  [
    'changed',
    ({ on, kind, target, wrong: [path, value] }: Drift) =>
      lab.cluster(on).jsonPatch(kind, target, [{ op: 'add', path, value }]),
  ],
  ['deleted', ({ on, kind, target }: Drift) => lab.cluster(on).delete(kind, target)],
])('everything that the operator deployed comes back when it is %s', async (_how, spoil) => {
  const readAll = () =>
    Promise.all(
      DRIFTS.map(async ({ on, kind, target, read }) => {
        const object = await lab.cluster(on).get(kind, target);
        return { object: `${on} ${kind.kind} ${target.name}`, content: object && read(object) };
      }),
    );
  const before = await readAll();
  await lab.stop('operator');
  for (const drift of DRIFTS) await spoil(drift);
  for (const [index, spoiled] of (await readAll()).entries()) expect(spoiled).not.toEqual(before[index]);
  await lab.start('operator');
  await waitFor('every object to be as it was', async () => expect(await readAll()).toEqual(before) ?? true);
  await Promise.all((['manager', 'workload', 'agent'] as const).map((program) => lab.untilReady(program)));
  await zones.untilAvailable();
});

test("a user's own label on one of them stays", async () => {
  const service = inSystem(`${WORKLOAD}-webhook`);
  await lab.cluster1.patch(services, service, {
    metadata: { labels: { team: 'shop' } },
    spec: { selector: { team: 'shop' } },
  });
  await zones.nudge();
  const repaired = await lab.cluster1.until(services, service, ({ spec }) => !spec?.selector?.team);
  expect(repaired.metadata.labels?.team).toBe('shop');
});

test('zone-credential inspect says what a credential reaches, and never prints it', async () => {
  await kubeconfigsOfCluster1();
  const { exitCode, stdout } = await zones.credential('inspect', ZONE_NAMESPACE, 'cluster1');
  expect({ exitCode, ...JSON.parse(stdout) }).toMatchObject({
    exitCode: 0,
    user: `system:serviceaccount:${SYSTEM_NAMESPACE}:site-recovery-zone`,
    claimedBy: `${ZONE_NAMESPACE}/${ZONE_NAME}`,
    missingPermissions: [],
  });
  expect(tokensSeen.filter((token) => stdout.includes(token))).toEqual([]);
});

test("zone-credential rotate refuses the other site's cluster", async () => {
  const before = await zones.kubeconfigOf('cluster1');
  expect(await zones.credential('rotate', ZONE_NAMESPACE, 'cluster1', 'cluster2')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('is not cluster1'),
  });
  expect(await zones.kubeconfigOf('cluster1')).toBe(before);
});

test('a rotation leaves no gap, restarts nothing, and revokes the old tokens', async () => {
  const pids = async () =>
    [await lab.processes('operator'), await lab.processes('manager')].flat().map(({ pid }) => pid);
  const [old, running] = [await kubeconfigsOfCluster1(), await pids()];
  expect(await Promise.all(old.map(isAccepted))).toEqual([true, true]);
  const recorded = await lab.manager.record(protectionZones, PROD);
  expect(await zones.credential('rotate', ZONE_NAMESPACE, 'cluster1')).toMatchObject({ exitCode: 0 });
  const accepted = () => Promise.all(old.map(isAccepted));
  await waitFor('both old tokens to be revoked', accepted, { until: (each) => !each.includes(true) });

  await lab.failover('shop', 'cluster2');
  expect(await verdictOn(lab, { namespace: 'shop', name: 'vm' }, 'cluster2')).toEqual(INTACT);
  const verdicts = (await recorded()).map((zone) => [
    zone.status?.phase,
    findCondition(zone, 'ClustersValidated')?.status,
  ]);
  expect(new Set(verdicts.flat())).toEqual(new Set(['Available', 'True']));
  expect(await pids()).toEqual(running);
});

test('no token or key has reached a log, a status or an Event', async () => {
  await kubeconfigsOfCluster1();
  const peerKey = atob((await lab.cluster1.get(secrets, inSystem(PEER_KEY_SECRET.name)))!.data!.key);
  const logs = readdirSync(lab.layout.logs).filter((file) => /\.site-recovery-.*\.log$|^node-commands/.test(file));
  expect(logs.length).toBeGreaterThan(8);
  const published = [
    ...logs.map((file) => readFileSync(join(lab.layout.logs, file), 'utf8')),
    JSON.stringify(await lab.manager.list(protectionZones)),
    ...(await Promise.all([lab.manager, lab.cluster1].map(async (each) => JSON.stringify(await each.list(events))))),
  ].join('\n');
  expect([...tokensSeen, peerKey, 'PRIVATE KEY'].filter((secret) => published.includes(secret))).toEqual([]);
});
