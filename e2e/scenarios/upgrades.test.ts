// Changes of settings, and OLM's steps in an upgrade taken by hand. `npm run test:olm` has OLM take them.
import { SYSTEM_NAMESPACE } from '@site-recovery/api';
import {
  clusterRoleBindings,
  clusterRoles,
  deployments,
  leases,
  microTime,
  ownerReference,
  pods,
  roleBindings,
} from '@site-recovery/kube';
import {
  accountObjects,
  managerAccount,
  operatorAccount,
  programName,
  resourceOf,
  selectorOf,
} from '@site-recovery/manifests';
import { inZone, namespaceManifest, useLab, waitFor } from '../harness/index.ts';
import { EMPTY_NAMESPACE, zone } from './admission/objects.ts';
import { identitiesOf, ownedByRole, untilAllPods } from './upgrades/installation.ts';
import { AdmissionProbe } from './upgrades/probe.ts';

const OTHER_ZONE = 'dr-other';
const operator = { namespace: SYSTEM_NAMESPACE, name: programName('operator') };

const lab = useLab();
const probe = new AdmissionProbe(lab, 'shop', [OTHER_ZONE]);

async function setEnv(setting: string) {
  const args = ['set', 'env', '-n', operator.namespace, `deployment/${operator.name}`, setting];
  expect(await lab.manager.kubectl(args)).toMatchObject({ exitCode: 0 });
}

beforeAll(async () => {
  await lab.manager.createAll(
    [EMPTY_NAMESPACE, OTHER_ZONE].map(namespaceManifest),
    zone({}, { namespace: OTHER_ZONE }),
  );
  await lab.protectedVm('shop');
  await waitFor('both zones to admit', () => probe.faults(), { until: (faults) => faults.length === 0 });
});

describe('a change of settings', () => {
  const boundAccounts = async () =>
    (await lab.manager.get(roleBindings, inZone(managerAccount.name)))?.subjects?.map(({ name }) => name);
  const untilOnlyBound = (account: string) =>
    waitFor(`only ${account} to be bound`, boundAccounts, { until: (names) => names.join() === account });

  test("no valid failover is refused while the monitor's account is set, changed and unset", async () => {
    const { faults } = await probe.during(async () => {
      for (const setting of ['first-monitor', 'second-monitor', '']) {
        const account = setting || managerAccount.name;
        await setEnv(`MONITOR_SERVICE_ACCOUNT_NAME=${setting}`);
        await untilAllPods(lab.manager, 'manager', ({ serviceAccountName }) => serviceAccountName === account);
        await untilOnlyBound(account);
      }
    });
    expect(faults).toEqual([]);
  });

  test("an account that someone adds to the manager's RoleBinding is still taken out", async () => {
    const value = { kind: 'ServiceAccount', ...inZone('default') };
    await lab.manager.jsonPatch(roleBindings, inZone(managerAccount.name), [{ op: 'add', path: '/subjects/-', value }]);
    expect(await untilOnlyBound(managerAccount.name)).toEqual([managerAccount.name]);
  });

  test("no valid write is refused while the webhooks' port changes", async () => {
    const { faults } = await probe.during(async () => {
      const container = { name: 'operator', env: [{ name: 'WEBHOOK_PORT', value: '9444' }] };
      const ports = [
        { containerPort: 9443, $patch: 'delete' },
        { name: 'webhook', containerPort: 9444 },
      ];
      const patch = JSON.stringify({ spec: { template: { spec: { containers: [{ ...container, ports }] } } } });
      const args = ['patch', '-n', operator.namespace, 'deployment', operator.name, '--patch', patch];
      expect(await lab.manager.kubectl(args)).toMatchObject({ exitCode: 0 });
      await untilAllPods(lab.manager, 'manager', ({ containers: [manager] }) =>
        manager.ports.some(({ containerPort }) => containerPort === 9444),
      );
    });
    expect(faults).toEqual([]);
  });
});

describe("an upgrade that replaces the operator's role", () => {
  const bindRoleOf = (csv: string) =>
    lab.manager.applyAll(
      accountObjects({ ...operatorAccount, name: csv }, SYSTEM_NAMESPACE, { 'olm.owner': csv }, operatorAccount.name)
        // The ServiceAccount stays as it is.
        .slice(1),
    );

  async function deleteRole(name: string) {
    await lab.manager.delete(clusterRoleBindings, { name });
    await lab.manager.delete(clusterRoles, { name });
  }

  const operatorRoles = async () => {
    const bindings = await lab.manager.list(clusterRoleBindings);
    return bindings
      .filter(({ subjects }) => subjects?.some(({ name }) => name === operatorAccount.name))
      .map(({ roleRef }) => roleRef.name);
  };

  const ownerNames = async () =>
    (await ownedByRole(lab.manager)).map(({ metadata }) => metadata.ownerReferences?.map(({ name }) => name) ?? []);

  const untilOwnedBy = (...roles: string[]) =>
    waitFor(`${roles.join(' and ')} to own everything`, ownerNames, {
      until: (all) => all.every((names) => names.toSorted().join() === roles.toSorted().join()),
    });

  /** The moment at which OLM calls the new CSV Succeeded. */
  const untilRolledOut = () =>
    lab.manager.until(
      deployments,
      operator,
      ({ metadata, status }) =>
        status?.observedGeneration === metadata.generation && status.replicas === 1 && status.updatedReplicas === 1,
    );

  /** A leader would add the new owner too, sooner or later, and hide a new pod that does not. */
  async function withNoLeader(steps: () => Promise<void>) {
    const giveLeaseTo = (holderIdentity: string) =>
      lab.manager.patch(leases, operator, {
        spec: { holderIdentity, leaseDurationSeconds: 3600, renewTime: microTime() },
      });
    await lab.stop('operator');
    await giveLeaseTo('scenario');
    await lab.start('operator');
    await lab.untilReady('operator');
    await steps().finally(() => giveLeaseTo(''));
  }

  async function untilNewPodAnswers(csv: string, text: string) {
    const readiness = async () => {
      const all = await lab.manager.list(pods, { labelSelector: selectorOf('operator') });
      const pod = all.find(({ spec }) => spec?.containers[0].env?.some(({ value }) => value === csv));
      return pod?.status?.podIP && (await fetch(`http://${pod.status.podIP}:8081/readyz`)).text();
    };
    return waitFor(`the new pod to say ${text}`, readiness, { until: (answer) => answer.includes(text) });
  }

  test('the new pod is not ready until its role owns everything, so nothing goes with the old role', async () => {
    const [oldRole] = await operatorRoles();
    const before = identitiesOf(await ownedByRole(lab.manager));
    expect(before).toHaveLength(7);
    await withNoLeader(async () => {
      const { faults } = await probe.during(async () => {
        // The old role satisfies OLM's check of the new CSV's permissions, so the pod may come first.
        await setEnv('OPERATOR_CONDITION_NAME=version-2');
        expect(await untilNewPodAnswers('version-2', '[+]admission ok')).toContain('[-]role-owns-webhooks failed');
        await bindRoleOf('version-2');
        await untilRolledOut();
        expect(await ownerNames()).toEqual(before.map(() => [oldRole, 'version-2']));
        await deleteRole(oldRole);
        await untilOwnedBy('version-2');
      });
      expect(faults).toEqual([]);
    });
    expect(identitiesOf(await ownedByRole(lab.manager))).toEqual(before);
  });

  test('a pod that does not lead puts its role back when an earlier version writes other owners', async () => {
    const [own] = await operatorRoles();
    const earlier = await lab.manager.create(clusterRoles, { metadata: { name: 'earlier' } });
    await withNoLeader(async () => {
      const metadata = { ownerReferences: [ownerReference(clusterRoles, earlier)] };
      for (const object of await ownedByRole(lab.manager))
        await lab.manager.patch(resourceOf(object), object.metadata, { metadata });
      await untilOwnedBy('earlier', own);
      await deleteRole('earlier');
      await untilOwnedBy(own);
    });
  });

  test('nothing goes with the role of an upgrade that is given up', async () => {
    const [own] = await operatorRoles();
    const before = identitiesOf(await ownedByRole(lab.manager));
    await bindRoleOf('given-up');
    await untilOwnedBy(own, 'given-up');
    await deleteRole('given-up');
    await untilOwnedBy(own);
    expect(identitiesOf(await ownedByRole(lab.manager))).toEqual(before);
  });

  test('everything goes with the last role', async () => {
    await lab.manager.delete(deployments, operator);
    for (const role of await operatorRoles()) await deleteRole(role);
    const left = async () => identitiesOf(await ownedByRole(lab.manager));
    expect(await waitFor('the registrations to go', left, { until: ({ length }) => length === 0 })).toEqual([]);
  });
});
