import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { PROTECTION_PHASES, protectionRequests } from '@site-recovery/api';
import { Cache } from '@site-recovery/kube';
import { stringify } from 'yaml';
import {
  claimManifest,
  examplePath,
  namespaceManifest,
  protectionRequestFor,
  requestOf,
  run,
  STORAGE_DRIVER,
  story,
  useLab,
  vmManifest,
  waitFor,
  ZONE_NAMESPACE,
  type Cluster,
} from '../harness/index.ts';
import { untilReason } from '../harness/protection.ts';
import { runningLab } from '../lab/daemon/launch.ts';
import { groupMembers } from '../lab/daemon/process-table.ts';
import { labBundle, Layout } from '../lab/layout.ts';

const lab = useLab();
const step = story();
const database = { namespace: 'shop', name: 'database' };

const cli = (...args: string[]) =>
  run(process.execPath, [labBundle('cli'), ...args], { env: { LAB_NAME: lab.layout.name! } });

async function kubectl(cluster: Cluster, args: string[], input?: string) {
  const result = await cluster.kubectl(args, { input });
  if (result.exitCode !== 0) throw new Error(result.stderr);
  return result.stdout;
}

const inZone = (...args: string[]) => kubectl(lab.manager, ['-n', ZONE_NAMESPACE, ...args]);
const applyExample = (cluster: Cluster, file: string) => kubectl(cluster, ['apply', '-f', examplePath(file)]);
const applyYaml = (cluster: Cluster, ...objects: object[]) =>
  kubectl(cluster, ['apply', '-f', '-'], objects.map((object) => stringify(object)).join('---\n'));
const untilPhase = (object: string, phase: string) =>
  inZone('wait', object, `--for=jsonpath={.status.phase}=${phase}`, '--timeout=180s');

describe('the examples, through kubectl', () => {
  test('the zone is Available', async () => {
    expect(await inZone('get', 'pz')).toMatch(/^prod-dr +Available/m);
  });

  test('protocol A is refused by the API server, with the name of the webhook and the field', async () => {
    await expect(applyExample(lab.manager, 'refused/protocol-a.yaml')).rejects.toThrow(
      'admission webhook "vprotectionrequest-v1alpha1.siterecovery.trilio.io" denied the request: ' +
        'spec.replicationConfig.replicationProtocol: Invalid value: "A": ReplicationProtocolA is not supported yet',
    );
  });

  step('a watcher sees a running VM with two disks go through every phase to Protected', async () => {
    await applyExample(lab.cluster1, 'virtual-machine.yaml');
    await lab.untilWriting(database, 'cluster1');
    const phases: string[] = [];
    const watching = new AbortController();
    const requests = new Cache(lab.manager, protectionRequests);
    requests.onChange(({ status }: any, old) => status?.phase !== old?.status?.phase && phases.push(status.phase));
    void requests.run(watching.signal);
    try {
      await requests.synced;
      await applyExample(lab.manager, 'protection-request.yaml');
      await waitFor('Protected', () => requests.list()[0]?.status, { until: ({ phase }) => phase === 'Protected' });
    } finally {
      watching.abort();
    }
    expect(phases).toEqual(PROTECTION_PHASES);
    expect(await inZone('get', 'pr')).toMatch(/PHASE[^]*^database .*Protected/m);
    await lab.untilWriting(database, 'cluster1');
  });

  for (const [example, target, source] of [
    ['failover', 'cluster2', 'cluster1'],
    ['failback', 'cluster1', 'cluster2'],
  ] as const) {
    step(`the planned ${example} leaves the VM running on ${target} alone`, async () => {
      await applyExample(lab.manager, 'protection-group.yaml');
      await applyExample(lab.manager, `${example}.yaml`);
      await untilPhase(`fr/shop-${example}`, 'Completed');
      const instances = ['get', 'vmi', '-n', 'shop', '-o', 'jsonpath={.items[*].status.phase}'];
      expect(await kubectl(lab.cluster(target), instances)).toBe('Running');
      // A VMI that has finished stays until its pod has gone.
      expect(['', 'Succeeded']).toContain(await kubectl(lab.cluster(source), instances));
      await inZone('wait', 'pr/database', `--for=jsonpath={.status.activeCluster}=${target}`, '--timeout=180s');
      await lab.untilWriting(database, target);
    });
  }

  step('no acknowledged write is lost, and there were never two writers', async () => {
    const audit = JSON.parse((await cli('audit')).stdout);
    expect(audit).toEqual({ acknowledged: expect.any(Number), lost: 0, dualWriters: 0 });
    expect(audit.acknowledged).toBeGreaterThan(0);
  });
});

describe("one's own VM", () => {
  test('a request says that its VM is missing, then that a claim is not bound, and goes on once both are fixed', async () => {
    const vm = { namespace: 'own', name: 'app' };
    const untilItSays = (text: RegExp) =>
      lab.manager.until(protectionRequests, requestOf(vm), ({ status }) =>
        status?.conditions?.some((condition) => condition.status === 'False' && text.test(condition.message ?? '')),
      );
    await applyYaml(lab.manager, protectionRequestFor(vm));
    await untilItSays(/own\/app.*(does not exist|not found)/);

    const claim = claimManifest({ namespace: 'own', name: 'app-disk0' }, { storageClassName: 'later' });
    await applyYaml(lab.cluster1, namespaceManifest('own'), claim, vmManifest(vm));
    await untilItSays(/app-disk0.*not bound/i);

    const later = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata: { name: 'later' } };
    await lab.cluster2.applyAll({ ...later, provisioner: STORAGE_DRIVER });
    await lab.cluster1.applyAll({ ...later, provisioner: STORAGE_DRIVER });
    await untilPhase(`pr/${requestOf(vm).name}`, 'Protected');
    expect((await lab.untilWriting(vm, 'cluster1')).lost).toBe(0);
  });
});

describe("the lab's command line", () => {
  test.concurrent('vm starts a VM with the disks asked for', async () => {
    expect((await cli('vm', 'extra/web', '--disks', '3')).exitCode).toBe(0);
    const claims = await kubectl(lab.cluster1, ['get', 'pvc', '-n', 'extra', '-o', 'name']);
    expect(claims.trim().split('\n')).toHaveLength(3);
  });

  test.concurrent(
    'fail-disk fails a protected disk until it is repaired, and names a VM that is not protected',
    async () => {
      expect(await cli('fail-disk', 'extra/absent')).toMatchObject({
        exitCode: 1,
        stderr: 'extra/absent is not a protected VM\n',
      });
      const vm = await lab.protectedVm('failing');
      expect((await cli('fail-disk', 'failing/vm')).stdout).toBe('Claim failing/vm-disk0 on cluster1 has failed\n');
      await untilReason(lab, vm, 'DiskFailed');
      await cli('fail-disk', 'failing/vm', '--repair');
      await untilReason(lab, vm, 'Protected');
    },
  );

  test.concurrent('kill ends a program, and its pod starts it again', async () => {
    const [before] = await lab.processes('operator');
    expect((await cli('kill', 'operator')).stdout).toBe('Killed 1\n');
    await lab.untilReady('operator');
    expect((await lab.processes('operator'))[0]?.pid).not.toBe(before?.pid);
  });

  test.concurrent("cut hides a site from the manager's side only, until heal", async () => {
    const routed = ['--kubeconfig', lab.cluster2.routedKubeconfig, 'get', '--raw=/readyz', '--request-timeout=1s'];
    await cli('cut', 'cluster2');
    expect((await lab.cluster2.kubectl(routed)).exitCode).not.toBe(0);
    expect(await kubectl(lab.cluster2, ['get', '--raw=/readyz'])).toBe('ok');
    await cli('heal', 'cluster2');
    expect(await kubectl(lab.cluster2, routed.slice(0, -1))).toBe('ok');
  });
});

test("the lab's off and on switch a node, and name one that is not there", async () => {
  const isReady = async () =>
    kubectl(lab.cluster2, [
      'get',
      'node/cluster2-node2',
      '-o',
      'jsonpath={.status.conditions[?(@.type=="Ready")].status}',
    ]);
  await cli('off', 'cluster2-node2');
  expect(await isReady()).not.toBe('True');
  await cli('on', 'cluster2-node2');
  expect(await isReady()).toBe('True');
  expect(await cli('off', 'mars')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('no node or site mars'),
  });
});

describe('the end of a lab', () => {
  test('down leaves no process and no data', async () => {
    const { pid, scratch } = runningLab(lab.layout)!;
    expect(groupMembers(pid).length).toBeGreaterThan(10);
    expect((await cli('down')).stdout).toBe('The lab is down\n');
    expect(groupMembers(pid)).toEqual([]);
    expect(existsSync(scratch)).toBe(false);
    expect((await cli('audit')).stderr).toContain('No lab is up');
  });

  test('nor does Ctrl-C during up', async () => {
    const layout = new Layout('interrupted');
    const up = spawn(process.execPath, [labBundle('cli'), 'up'], {
      env: { ...process.env, LAB_NAME: layout.name },
    });
    try {
      await waitFor('the API servers to start', () => groupMembers(runningLab(layout)!.pid).length >= 5);
    } finally {
      up.kill('SIGINT');
    }
    const { pid, scratch } = JSON.parse(readFileSync(layout.record, 'utf8'));
    await waitFor('its processes and data to go', () => groupMembers(pid).length === 0 && !existsSync(scratch));
  });
});
