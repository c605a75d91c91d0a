import { FINALIZERS } from '@site-recovery/api';
import { freePort, minorSource, parsePortRange } from './allocate.ts';
import { majorAndMinor } from './await-release.ts';
import { nextStep } from './decide.ts';

const NOW = '2026-01-01T00:00:00Z';
const volume = (number) => ({
  number,
  disk: `disk${number}`,
  backingClaim: `data${number}`,
  volumeMode: 'Block',
  metadataBytes: 1024,
  claimBytes: 4096,
  attach: true,
});

/** A cluster that does at once whatever placement asks, with a scheduler that picks the first usable node. */
function cluster(neighbours = []) {
  const nodes = new Map<string, any>(['a', 'b'].map((name) => [name, { metadata: { name }, spec: {} }]));
  const facts: any = {
    resource: {
      metadata: { namespace: 'shop', name: 'db', uid: 'uid' },
      spec: { volumes: [volume(0), volume(1)] },
      status: {},
    },
    holders: [],
    consumers: [],
    claims: [0, 1].map((number) => ({ metadata: { name: `data${number}` }, spec: { volumeName: `pv${number}` } })),
    frontendVolumes: [],
    heldVolumes: [],
    nodeNamed: (name) => nodes.get(name),
    placementsOn: () => neighbours,
    image: 'image',
    ports: { first: 7000, last: 7001 },
  };
  let serial = 0;
  const schedule = ({ spec }) =>
    spec.affinity.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchFields[0]
      .values[0] ?? [...nodes.values()].find((node) => !node.spec.unschedulable && !node.spec.taints).metadata.name;
  const bound = (object) => ({
    ...object,
    spec: { volumeName: `pv-${++serial}`, ...object.spec },
    status: { phase: 'Bound' },
  });

  function settle() {
    for (let turn = 0; turn < 50; turn++) {
      const { resource } = facts;
      const step: any = nextStep({
        ...facts,
        node: nodes.get(resource.status.placement?.node),
        newId: `id${++serial}`,
      });
      const { pods = [], claims = [], volumes = [] } = step.objects ?? {};
      if (step.do === 'addFinalizer') resource.metadata.finalizers = [FINALIZERS.placement];
      else if (step.do === 'label') resource.metadata.labels = step.labels;
      else if (step.do === 'note') Object.assign(resource.status, step.status);
      else if (step.do === 'place') resource.status.placement = step.placement;
      else if (step.do === 'create') {
        for (const pod of pods) {
          facts.holders.push({
            metadata: { ...pod.metadata, uid: `pod${++serial}` },
            spec: { nodeName: schedule(pod) },
            status: { phase: 'Running' },
          });
        }
        facts.claims.push(...claims.map(bound));
        facts.frontendVolumes.push(...volumes.map(bound));
      } else if (step.do === 'remove') {
        const gone = [...pods, ...claims, ...volumes];
        for (const list of ['holders', 'claims', 'frontendVolumes'])
          facts[list] = facts[list].filter((object) => !gone.includes(object));
      } else return step.problem?.reason ?? step.do;
    }
    throw new Error('placement does not settle');
  }
  const report = (fields) =>
    (facts.resource.status.replica = { placement: facts.resource.status.placement.id, volumes: [], ...fields });
  const nodesInUse = () => [
    ...new Set([
      facts.resource.status.placement?.node,
      ...facts.holders.map(({ spec }) => spec.nodeName),
      ...facts.frontendVolumes.map(
        ({ spec }) => spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].values[0],
      ),
    ]),
  ];
  return { facts, nodes, settle, report, nodesInUse };
}

test("all of a VM's disks land on one node, with a port and minors that no neighbour has", () => {
  const { facts, settle, nodesInUse } = cluster([{ node: 'a', port: 7000, volumes: [{ minor: 1001 }] }]);
  expect(settle()).toBe('nothing');
  expect(nodesInUse()).toEqual(['a']);
  expect(facts.resource.status.placement).toMatchObject({ port: 7001, volumes: [{ minor: 1000 }, { minor: 1002 }] });
});

test('a node with no free port says so', () => {
  expect(cluster([7000, 7001].map((port) => ({ port, volumes: [] }))).settle()).toBe('PortsExhausted');
});

test('a drained copy keeps its holders until the agent has let go, and then moves whole', () => {
  const { facts, nodes, settle, report, nodesInUse } = cluster();
  settle();
  const claims = facts.claims.map(({ metadata }) => metadata.name).sort();
  nodes.get('a').spec.unschedulable = true;
  Object.assign(facts.holders[1].metadata, { deletionTimestamp: NOW, deletionGracePeriodSeconds: 1000 });
  expect([settle(), facts.holders.length]).toEqual(['Releasing', 2]);
  report({ placement: 'an earlier one', released: true });
  expect(settle()).toBe('Releasing');
  report({ released: true });
  expect([settle(), nodesInUse()]).toEqual(['nothing', ['b']]);
  expect(facts.claims.map(({ metadata }) => metadata.name).sort()).toEqual(claims);
});

describe('a drained copy that has lost a holder, and with it a disk', () => {
  function rebooted() {
    const scene = cluster();
    const { facts, settle, report } = scene;
    settle();
    for (const { metadata } of facts.holders)
      Object.assign(metadata, { deletionTimestamp: NOW, deletionGracePeriodSeconds: 1000 });
    settle();
    facts.holders.shift();
    report({ volumes: [{ number: 0 }, { number: 1, backingBytes: 4096 }] });
    return scene;
  }

  test('gets it back on its node, under the same placement, and still leaves once it is let go', () => {
    const { facts, nodes, settle, report, nodesInUse } = rebooted();
    const { id } = facts.resource.status.placement;
    settle();
    const { placement } = facts.resource.status;
    expect(placement).toMatchObject({ id, node: 'a', releaseRequested: true });
    expect(placement.volumes.map(({ holderUid }) => holderUid).sort()).toEqual(
      facts.holders.map(({ metadata }) => metadata.uid).sort(),
    );
    nodes.get('a').spec.unschedulable = true;
    facts.resource.spec.release = id;
    report({ released: true });
    expect([settle(), nodesInUse()]).toEqual(['nothing', ['b']]);
  });

  test('is not kept from another node by a new holder that its old node never took', () => {
    const { facts, nodes, settle, report, nodesInUse } = rebooted();
    facts.holders = [];
    settle();
    for (const holder of facts.holders) Object.assign(holder, { spec: {}, status: { phase: 'Pending' } });
    nodes.get('a').spec.unschedulable = true;
    facts.resource.spec.release = facts.resource.status.placement.id;
    report({ released: true });
    expect([settle(), nodesInUse()]).toEqual(['nothing', ['b']]);
  });

  test.each([
    ['its node is cordoned', ({ nodes }) => (nodes.get('a').spec.unschedulable = true)],
    ['it has been let go', ({ facts: { resource } }) => (resource.spec.release = resource.status.placement.id)],
    ['it is being deleted', ({ facts }) => (facts.resource.metadata.deletionTimestamp = NOW)],
    [
      'the agent has yet to miss the disk',
      ({ report }) => report({ volumes: [0, 1].map((number) => ({ number, backingBytes: 4096 })) }),
    ],
  ])('gets none while %s', (_state, change) => {
    const scene = rebooted();
    change(scene);
    expect([scene.settle(), scene.facts.holders.length]).toEqual(['Releasing', 1]);
  });
});

test.each([
  ['unreachable', (nodes) => (nodes.get('a').spec.taints = [{ key: 'node.kubernetes.io/unreachable' }]), 'a'],
  ['out of service', (nodes) => (nodes.get('a').spec.taints = [{ key: 'node.kubernetes.io/out-of-service' }]), 'b'],
  ['deleted', (nodes) => nodes.delete('a'), 'b'],
])('a copy moves only from a fenced node: %s', (_state, change, expected) => {
  const { nodes, settle, nodesInUse } = cluster();
  settle();
  change(nodes);
  expect([settle(), nodesInUse()]).toEqual(['nothing', [expected]]);
});

test("a removed disk's holder stays while DRBD has the volume, and the user's claim stays for good", () => {
  const { facts, settle, report } = cluster();
  settle();
  report({ volumes: [{ number: 0 }, { number: 1 }] });
  facts.resource.spec.volumes.pop();
  expect([settle(), facts.holders.length]).toEqual(['nothing', 2]);
  report({ volumes: [{ number: 0 }] });
  expect([settle(), facts.holders.length, facts.claims.length]).toEqual(['nothing', 1, 4]);
});

test('a deleted resource waits for the agent, and leaves only the backing claims', () => {
  const { facts, settle, report } = cluster();
  settle();
  facts.resource.metadata.deletionTimestamp = NOW;
  expect(settle()).toBe('Releasing');
  report({ released: true });
  expect(settle()).toBe('removeFinalizer');
  expect([...facts.holders, ...facts.frontendVolumes, ...facts.claims].map(({ metadata }) => metadata.name)).toEqual([
    'data0',
    'data1',
  ]);
});

test("an earlier resource's metadata is never used", () => {
  const { facts, settle } = cluster();
  settle();
  facts.resource = { ...facts.resource, metadata: { ...facts.resource.metadata, uid: 'later' }, status: {} };
  expect([settle(), facts.holders]).toEqual(['Starting', []]);
});

test('ports and minors are the lowest that are free', () => {
  expect(freePort([{ port: 7000 }, { port: 7002 }] as any, parsePortRange('7000-7999'))).toBe(7001);
  expect(minorSource([])()).toBe(1000);
  expect(() => parsePortRange('7000')).toThrow('PORT_RANGE must look like 7000-8999');
});

test('device numbers are split as Linux does', () => {
  expect([0x801n, 0x3093e8n].map(majorAndMinor)).toEqual(['8:1', '147:1000']);
});

describe('after a move from node a to node b', () => {
  function moved({ oldClaimStays }) {
    const { facts, nodes, settle, report } = cluster();
    settle();
    const frontend = facts.claims.find(({ metadata }) => metadata.name.includes('drbd'));
    if (oldClaimStays) frontend.metadata.deletionTimestamp = NOW;
    nodes.get('a').spec.unschedulable = true;
    Object.assign(facts.holders[0].metadata, { deletionTimestamp: NOW, deletionGracePeriodSeconds: 1000 });
    settle();
    report({ released: true });
    settle();
    const pod = ({ nodeName = 'a', claimName = frontend.metadata.name, ...metadata } = {}) => ({
      metadata: { namespace: 'shop', name: 'launcher', ...metadata },
      spec: { nodeName, volumes: [{ persistentVolumeClaim: { claimName } }] },
    });
    return { pod, stepWith: (consumer) => nextStep({ ...facts, consumers: [consumer], node: nodes.get('b') }) };
  }

  test.each([true, false])('a pod that was sent to node a is ended (the old claim stays: %s)', (oldClaimStays) => {
    const { pod, stepWith } = moved({ oldClaimStays });
    expect(stepWith(pod())).toEqual({ do: 'endMisplaced', pods: [pod()] });
  });

  test('the old claim is waited for while that pod ends', () => {
    const { pod, stepWith } = moved({ oldClaimStays: true });
    expect(stepWith(pod({ deletionTimestamp: NOW }))).toMatchObject({
      problem: { message: expect.stringContaining('is made anew once no pod uses it') },
    });
  });

  test.each([{ nodeName: 'b' }, { nodeName: '' }, { claimName: 'data0' }, { namespace: 'drill' }])(
    'a pod with %j is left alone',
    (difference) => {
      const { pod, stepWith } = moved({ oldClaimStays: false });
      expect(stepWith(pod(difference))).toEqual({ do: 'nothing' });
    },
  );
});
