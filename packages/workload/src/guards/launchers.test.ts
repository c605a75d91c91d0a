import { besideHolders, isTiedToHolders } from '@site-recovery/kubevirt';
import { loosened, migrationErrors, newRunErrors } from './launchers.ts';

const own = { labelSelector: { matchLabels: { app: 'cache' } }, topologyKey: 'zone' };
const pod: any = {
  metadata: {},
  spec: {
    affinity: {
      podAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: [own, besideHolders({ namespace: 'shop', name: 'db' })],
      },
    },
  },
};
const resource = (status = {}): any => ({
  spec: { mobility: 'Migratable', volumes: [{ attach: true }] },
  status: { mobility: 'Migratable', placement: { node: 'a' }, replica: { writable: true }, ...status },
});

test("a launcher prefers its copy's node, and keeps the user's own affinity", () => {
  const { spec }: any = loosened(pod, resource());
  expect(isTiedToHolders(spec)).toBe(false);
  expect(spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution).toContainEqual(own);
  expect(JSON.stringify(spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution)).toContain('["a"]');
});

test.each([
  { mobility: undefined },
  { placement: undefined },
  { placement: { releaseRequested: true } },
  { replica: {} },
])('with %j it stays tied to the holders', (status) => expect(loosened(pod, resource(status))).toBeUndefined());

test.each([
  [{}, undefined, undefined],
  [{ visits: [{ node: 'b' }] }, 'node b has yet to close', undefined],
  [{ visits: [{ node: 'a' }, { node: 'b', hasEnded: true }] }, 'node a has yet to close', 'node b has yet to close'],
  [{ isConverting: true }, 'being made anew', undefined],
  [{ mobility: 'AnyNode' }, 'being made anew', 'cannot migrate'],
  [{ placement: { successor: 'b' } }, undefined, 'still following it to node b'],
])('with %j a new run is told %s, and a migration %s', (status, ...expected) => {
  const answers = [newRunErrors, migrationErrors].map((judge) =>
    judge(resource(status)).map((error) => JSON.stringify(error)),
  );
  expect(answers).toEqual(expected.map((text) => (text ? [expect.stringContaining(text)] : [])));
});
