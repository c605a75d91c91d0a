// tsrctl's commands for operating a zone, and its last resorts.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  drbdResources,
  failoverRequests,
  findCondition,
  LABELS,
  protectionGroups,
  protectionRequests,
} from '@site-recovery/api';
import { persistentVolumeClaims } from '@site-recovery/kube';
import { virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import { inZone, requestOf, story, useLab, waitFor, ZONE_NAMESPACE } from '../harness/index.ts';

const lab = useLab();
const step = story();

const [db, web, cache, mail] = ['db', 'web', 'cache', 'mail'].map((name) => ({ namespace: 'shop', name })) as [
  Vm,
  Vm,
  Vm,
  Vm,
];
type Vm = { namespace: string; name: string };

const tsrctl = (line: string) => lab.manager.tsrctl([...line.split(' '), '-n', ZONE_NAMESPACE]);
const emergency = (site: 'cluster1' | 'cluster2', line: string) => lab[site].tsrctl(['emergency', ...line.split(' ')]);

const succeeded = { exitCode: 0 };
const ended = (exitCode: number, text: string) => ({ exitCode, stderr: expect.stringContaining(text) });

describe('with the manager', () => {
  step('protect takes VMs by name or by label, and follows them until they are Protected', async () => {
    await Promise.all([
      lab.createVm(db, { serve: 'tcp:5432' }),
      ...[web, cache, mail].map((vm) => lab.createVm(vm, { labels: { tier: 'gold' } })),
    ]);
    const mistakes = ['protect db --from cluster1', 'protect shop/db --from mars', 'protect shop/db --from cluster1'];
    expect(await Promise.all(mistakes.map(tsrctl))).toMatchObject([
      ended(2, 'NAMESPACE/NAME'),
      ended(2, 'cluster1 and cluster2'),
      ended(3, '--yes'),
    ]);
    expect(await lab.manager.list(protectionRequests)).toEqual([]);

    await lab.setSyncSpeed(4 * 2 ** 20);
    const [byName, byLabel] = await Promise.all([
      tsrctl('protect shop/db --from cluster1 --yes'),
      tsrctl(`protect -l tier=gold --workload-kubeconfig ${lab.cluster1.kubeconfig} --from cluster1 --yes -o json`),
    ]);
    expect(byName).toMatchObject({ ...succeeded, stdout: expect.stringMatching(/shop\/db +Protected\n$/) });
    await lab.setSyncSpeed();
    expect(byName.stdout).toMatch(/shop\/db +Syncing +\d+%/);
    expect(JSON.parse(byLabel.stdout).items.map(({ status }: any) => status.phase)).toEqual(Array(3).fill('Protected'));
  });

  step('drill probes the copies, and status then shows it', async () => {
    await lab.createGroup('shop', [db, { ...web, bootOrder: 1 }]);
    expect(await tsrctl('drill shop --probe tcp://db:5432 --yes')).toMatchObject({
      ...succeeded,
      stdout: expect.stringMatching(/shop\/db +Passed .* tcp:5432 Passed/),
    });
    await lab.manager.until(protectionGroups, inZone('shop'), ({ status }) => status?.lastSuccessfulDrill);

    const [text, json, elsewhere] = await Promise.all([
      tsrctl('status'),
      tsrctl('status -o json'),
      lab.manager.tsrctl(['status']),
    ]);
    expect(text.stdout).toMatch(/^shop +cluster1 +2 +yes +20\d\d-/m);
    expect(text.stdout).toMatch(/^shop\/db +shop +Protected +cluster1 +yes/m);
    expect(JSON.parse(json.stdout).groups).toMatchObject([{ name: 'shop', canFailOver: true }]);
    expect(elsewhere).toMatchObject(ended(2, ZONE_NAMESPACE));
  });

  step('failover shows its plan, does nothing unconfirmed, and follows the steps while status watches', async () => {
    const [plan, unconfirmed, typo] = await Promise.all(
      ['shop --to cluster2 --dry-run', 'shop --to cluster2', 'shoq --to cluster2'].map((line) =>
        tsrctl(`failover ${line}`),
      ),
    );
    expect(plan?.stdout).toMatch(
      /Stop\/1 +cluster1 +stop shop\/web\nStop\/0 .*\nDemote .*\nPromote .*\nStart\/0 +cluster2 +start shop\/db/,
    );
    expect([plan, unconfirmed, typo]).toMatchObject([succeeded, ended(3, '--yes'), ended(1, 'It has shop')]);
    expect(await lab.manager.list(failoverRequests)).toEqual([]);

    const watch = spawn(lab.layout.tool('tsrctl'), [
      'status',
      '-w',
      '-n',
      ZONE_NAMESPACE,
      '--kubeconfig',
      lab.manager.kubeconfig,
    ]);
    let watched = '';
    watch.stdout.on('data', (text) => (watched += text));
    try {
      await waitFor('the first table', () => /^shop +cluster1/m.test(watched));
      expect(await tsrctl('failover shop --to cluster2 --yes')).toMatchObject({
        ...succeeded,
        stdout: expect.stringMatching(/Start\/1 +Succeeded.*\nCompleted in /),
      });
      await waitFor('the move to show', () => /^shop +cluster2 +2 +yes/m.test(watched));
    } finally {
      watch.kill();
      await once(watch, 'exit');
    }
    await lab.untilWriting(db, 'cluster2');
  });

  step('unprotect warns of the group that it breaks, whose failover then fails with the reason', async () => {
    expect(await tsrctl('unprotect shop/web --yes')).toMatchObject(ended(0, 'group shop cannot fail over'));
    expect(await lab.manager.get(protectionRequests, requestOf(web))).toBeUndefined();
    await lab.untilWriting(web, 'cluster2');
    expect(await tsrctl('failover shop --to cluster1 --yes')).toMatchObject(
      ended(1, 'shop/web: it has no ProtectionRequest'),
    );
  });
});

describe('without the manager', () => {
  step('emergency resume thaws a frozen VM, but only on its own site and once the risk is accepted', async () => {
    await lab.stop('manager');
    await lab.cut('link');
    await lab.cluster2.until(drbdResources, db, ({ status }) => status?.replica?.frozen);
    const refusals = [emergency('cluster2', 'resume shop/db'), emergency('cluster1', 'resume shop/db --accept-risk')];
    expect(await Promise.all(refusals)).toMatchObject([
      ended(3, '--accept-risk'),
      ended(1, 'belongs to the other cluster'),
    ]);

    expect(await emergency('cluster2', 'resume --all --accept-risk')).toMatchObject({
      ...succeeded,
      stdout: expect.stringMatching(/Risk: .*\nshop\/db goes on alone.\n$/),
    });
    await lab.untilWriting(db, 'cluster2');
  });

  step(
    'emergency promote starts a VM from its replica, and emergency unprotect puts one on its plain disks',
    async () => {
      for (const vm of [cache, mail])
        await lab.cluster1.until(drbdResources, vm, ({ status }) => status?.replica?.frozen);
      const results = [
        emergency('cluster2', 'promote shop/cache --accept-risk'),
        emergency('cluster1', 'unprotect shop/mail --accept-risk'),
      ];
      expect(await Promise.all(results)).toMatchObject([succeeded, succeeded]);
      await Promise.all([lab.untilWriting(cache, 'cluster2'), lab.untilWriting(mail, 'cluster1')]);

      const plain = await lab.cluster1.get(virtualMachines, mail);
      expect(plain?.spec.template.spec.volumes).toEqual([
        { name: 'disk0', persistentVolumeClaim: { claimName: 'mail-disk0' } },
      ]);
      const claim = await lab.cluster1.get(persistentVolumeClaims, { ...mail, name: 'mail-disk0' });
      expect([plain, claim].map((object) => object?.metadata.labels?.[LABELS.protected])).toEqual([
        undefined,
        undefined,
      ]);
    },
  );

  step('a returning manager respects all three, and no write is lost', async () => {
    const instances = () =>
      Promise.all([
        lab.cluster2.get(virtualMachineInstances, cache),
        lab.cluster1.get(virtualMachineInstances, mail),
      ]).then((all) => all.map((instance) => instance?.metadata.uid));
    const before = await instances();
    await lab.start('manager');
    const request = (vm: Vm, check: Parameters<typeof lab.manager.until<any>>[2]) =>
      lab.manager.until(protectionRequests, requestOf(vm), check);
    await request(db, ({ status }) => status.record.emergency?.action === 'resume' && status.record.grant);
    await request(
      cache,
      ({ status }) => status.record.emergency?.action === 'promote' && status.activeCluster === 'cluster2',
    );
    await request(mail, (latest) => findCondition(latest, 'Ready')?.reason === 'CopyMissing');

    await lab.heal('link');
    await request(db, (latest) => findCondition(latest, 'Ready')?.status === 'True');
    await lab.cluster1.untilGone(virtualMachineInstances, cache);
    expect(await instances()).toEqual(before);
    expect(await lab.audit()).toMatchObject({ lost: 0, dualWriters: 0 });
  });
});
