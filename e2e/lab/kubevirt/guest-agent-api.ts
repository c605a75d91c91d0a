// virt-api's freeze and unfreeze, behind the real aggregation layer, so that the caller's RBAC counts.
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { parseDuration } from '@site-recovery/api';
import type { KeyPair } from '../control-plane/credentials.ts';
import type { Guest } from '../machines/machines.ts';
import type { Manifest } from '../manifest.ts';
import { listen } from '../network/loopback.ts';

const GROUP = 'subresources.kubevirt.io';
const ROOT = `/apis/${GROUP}/v1`;
const ACTION = /^\/namespaces\/([^/]+)\/virtualmachineinstances\/([^/]+)\/(freeze|unfreeze)$/;

/** The API server asks the egress proxy for this name, and nothing ever looks it up. */
export const VIRT_API_HOST = 'virt-api.lab.invalid';

const service = { namespace: 'kubevirt', name: 'virt-api' };

export const GUEST_AGENT_API: Manifest[] = [
  { apiVersion: 'v1', kind: 'Service', metadata: service, spec: { type: 'ExternalName', externalName: VIRT_API_HOST } },
  {
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: `v1.${GROUP}` },
    spec: {
      group: GROUP,
      version: 'v1',
      service,
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 1000,
      versionPriority: 15,
    },
  },
];

const DISCOVERY = JSON.stringify({
  apiVersion: 'v1',
  kind: 'APIResourceList',
  groupVersion: `${GROUP}/v1`,
  resources: [{ name: 'version', singularName: '', kind: '', namespaced: false, verbs: [] }],
});

/** `guestOf` takes `namespace/name`, and finds only running guests that have an agent. Resolves to the port. */
export function serveGuestAgents(guestOf: (vmi: string) => Guest | undefined, serving: KeyPair): Promise<number> {
  const safetyThaws = new WeakMap<Guest, NodeJS.Timeout>();

  async function perform(path: string, body: string): Promise<number> {
    const [, namespace, name, action] = ACTION.exec(path.slice(ROOT.length)) ?? [];
    const guest = guestOf(`${namespace}/${name}`);
    if (!guest) return 404;
    clearTimeout(safetyThaws.get(guest));
    if (action === 'unfreeze') {
      guest.thaw();
      return 202;
    }
    const timeoutMs = parseDuration((JSON.parse(body) as { unfreezeTimeout?: string }).unfreezeTimeout ?? '');
    if (timeoutMs === undefined) return 400;
    await guest.freeze();
    if (timeoutMs > 0)
      safetyThaws.set(
        guest,
        setTimeout(() => guest.thaw(), timeoutMs),
      );
    return 202;
  }

  const server = createServer(serving, (request, response) => {
    const [path = ''] = (request.url ?? '').split('?');
    if (path === ROOT) return void response.writeHead(200, { 'content-type': 'application/json' }).end(DISCOVERY);
    if (request.method !== 'PUT') return void response.writeHead(404).end();
    void text(request)
      .then((body) => perform(path, body))
      .catch(() => 400)
      .then((code) => response.writeHead(code).end());
  });
  return listen(server);
}
