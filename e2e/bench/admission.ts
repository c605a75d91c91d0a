import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { crdOf, findCondition, protectionRequests, type ProtectionRequest } from '@site-recovery/api';
import { pause, type Resource } from '@site-recovery/kube';
import { namespaceManifest, output, protectionRequestFor, waitFor, ZONE_NAMESPACE } from '../harness/standalone.ts';
import type { Cluster, RunningLab } from '../harness/standalone.ts';
import { cacheDirectory, installOnce } from '../lab/binaries/cache.ts';
import { Child } from '../lab/child.ts';
import { servingCertificate, writePrivateFile } from '../lab/control-plane/credentials.ts';
import { runningLab } from '../lab/daemon/launch.ts';
import { CHECKOUT } from '../lab/layout.ts';
import { freePort } from '../lab/network/loopback.ts';
import { startReaper, type Reaper } from '../lab/reaper.ts';
import { crdOfOutline } from '../lab/third-party-crds.ts';
import { median, secondsFor } from './meters.ts';

const PEPR = 'pepr@1.1.4';
const PEPR_HOME = join(cacheDirectory(), PEPR);
const WARM_UP_ROUNDS = 300;
const ROUNDS = 300;
const SETTLE_MS = 25;

type Contender = Resource<ProtectionRequest>;

export function installPepr(): Promise<void> {
  const flags = ['--ignore-scripts', '--omit=peer', '--no-audit', '--no-fund'];
  return installOnce(
    PEPR_HOME,
    async (draft) => void (await output('npm', ['install', '--prefix', draft, ...flags, PEPR], { timeoutMs: 600_000 })),
  );
}

/** Gives the rival a kind of its own, with ProtectionRequest's schema, and the same path from the API server as ours. */
async function startRival(lab: RunningLab, name: string, folder: string, reaper: Reaper): Promise<Contender> {
  const group = `${name}.bench.invalid`;
  const { version, plural } = protectionRequests;
  const { cert, key } = await servingCertificate(`${name}.default.svc`);
  const port = await freePort();
  const env = {
    ...{ PORT: String(port), GROUP: group, PEPR_HOME, PEPR_API_PATH: 'bench', LOG_LEVEL: 'warn' },
    KUBECONFIG: lab.manager.kubeconfig,
    SSL_CERT_PATH: writePrivateFile(join(folder, `${name}.crt`), cert),
    SSL_KEY_PATH: writePrivateFile(join(folder, `${name}.key`), key),
  };
  reaper.watch(
    new Child(process.execPath, [join(CHECKOUT, 'e2e/bench/rivals', `${name}.js`)], lab.layout.log(name), env),
  );

  const crd = crdOf(protectionRequests);
  const service = { namespace: 'default', name };
  const webhook = {
    name: group,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { service: { ...service, path: '/validate/bench' }, caBundle: Buffer.from(cert).toString('base64') },
    rules: [{ apiGroups: [group], apiVersions: [version], resources: [plural], operations: ['CREATE'] }],
  };
  await lab.manager.applyAll(
    { ...crd, metadata: { name: `${plural}.${group}` }, spec: { ...crd.spec, group } },
    { apiVersion: 'v1', kind: 'Service', metadata: service, spec: { ports: [{ port: 443, targetPort: port }] } },
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name },
      webhooks: [webhook],
    },
  );
  const contender = { ...protectionRequests, group };
  const protocolA = protectionRequestFor(
    { namespace: ZONE_NAMESPACE, name },
    { replicationConfig: { replicationProtocol: 'A' } },
  );
  const answer = (): Promise<string> =>
    lab.manager.create(contender, protocolA, { dryRun: true }).then(() => 'allowed', String);
  await waitFor(`${name} to refuse protocol A`, answer, { until: (text) => text.includes('denied the request') });
  return contender;
}

/** Lets the manager finish with a new request, so that its work is charged to no one's next create. */
function untilJudged(manager: Cluster, { metadata }: ProtectionRequest): Promise<unknown> {
  const reason = async (): Promise<string | undefined> =>
    findCondition(await manager.get(protectionRequests, metadata), 'Ready')?.reason;
  return waitFor('the manager', reason, { until: (found) => found === 'VirtualMachineNotFound', intervalMs: 20 });
}

/** The median milliseconds to create a ProtectionRequest behind each webhook, taking turns. */
export async function admissionMedians(lab: RunningLab): Promise<Record<'ours' | 'express' | 'pepr', number>> {
  const { manager } = lab;
  const folder = mkdtempSync(join(runningLab(lab.layout)?.scratch ?? '', 'rivals-'));
  const reaper = startReaper(folder);
  try {
    await manager.applyAll(namespaceManifest('pepr-system'), crdOfOutline({ api: 'pepr.dev/v1', kind: 'PeprStore' }));
    const rivals = await Promise.all(['express', 'pepr'].map((name) => startRival(lab, name, folder, reaper)));
    const contenders = [protectionRequests, ...rivals].map((resource) => ({ resource, times: [] as number[] }));
    for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
      const request = protectionRequestFor({ namespace: 'absent', name: `vm${round}` });
      // Whoever comes after us would otherwise always share the machine with the end of the manager's work.
      const first = Math.abs(round) % contenders.length;
      const inOrder = [...contenders.slice(first), ...contenders.slice(0, first)];
      for (const { resource, times } of round % 2 === 0 ? inOrder : inOrder.reverse()) {
        const seconds = await secondsFor(() => manager.create(resource, request, { dryRun: round < 0, strict: false }));
        if (round < 0) continue;
        times.push(seconds * 1000);
        if (resource === protectionRequests) await untilJudged(manager, request);
        await pause(SETTLE_MS);
      }
    }
    const [ours = NaN, express = NaN, pepr = NaN] = contenders.map(({ times }) => median(times));
    return { ours, express, pepr };
  } finally {
    await reaper.finish();
  }
}
