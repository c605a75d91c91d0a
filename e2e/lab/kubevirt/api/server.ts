import { jsonEqual, keyOf } from '@site-recovery/kube';
import type { KeyPair } from '../../control-plane/credentials.ts';
import { Account } from '../account.ts';
import { refusal, serveJson } from '../json-server.ts';
import { askGuestAgent } from '../node/guest-agents.ts';
import type { Handler } from '../node/handler.ts';
import type { MigrationManifest, Vm } from '../objects.ts';
import { SUBRESOURCE_GROUP, WEBHOOKS } from '../registration.ts';
import type { VirtView } from '../virt-view.ts';
import { objectionToEvicting, objectionToMigrating } from './evictions.ts';
import { Subresources, VM_ACTIONS } from './subresources.ts';
import { faultsOf, withDefaults } from './vm-admission.ts';

const ROOT = `/apis/${SUBRESOURCE_GROUP}/v1`;
const SUBRESOURCE = /\/namespaces\/([^/]+)\/([^/]+)\/([^/]+)\/([^/]+)$/;

const DISCOVERY = {
  apiVersion: 'v1',
  kind: 'APIResourceList',
  groupVersion: `${SUBRESOURCE_GROUP}/v1`,
  resources: [{ name: 'version', singularName: '', kind: '', namespaced: false, verbs: [] }],
};

interface Review {
  uid: string;
  name: string;
  namespace: string;
  dryRun?: boolean;
  object: Vm;
  oldObject: Vm | null;
}

const verdict = (code: number, message: string | undefined): object =>
  message ? { allowed: false, status: { code, message } } : { allowed: true };

function mutate({ object, oldObject }: Review): object {
  const value = withDefaults(object, oldObject ?? undefined);
  if (jsonEqual(value, object.spec)) return { allowed: true };
  const patch = Buffer.from(JSON.stringify([{ op: 'replace', path: '/spec', value }])).toString('base64');
  return { allowed: true, patchType: 'JSONPatch', patch };
}

/** virt-api: its webhooks, and its subresources behind the real aggregation layer. Resolves to the port. */
export function serveVirtApi(virt: VirtView, handler: Handler, serving: KeyPair): Promise<number> {
  const account = new Account(virt.cluster.client, 'kubevirt-apiserver');
  const subresources = new Subresources(virt.cluster.client, account);

  async function admit(path: string, review: Review): Promise<object> {
    if (path === WEBHOOKS.evictions.path)
      return verdict(429, await objectionToEvicting(virt, account, keyOf(review), review.dryRun ?? false));
    if (path === WEBHOOKS.migrations.path) {
      const name = (review.object as unknown as MigrationManifest).spec.vmiName;
      return verdict(422, objectionToMigrating(virt.vmis.get({ namespace: review.namespace, name })));
    }
    if (review.object.metadata.deletionTimestamp) return { allowed: true };
    if (path === WEBHOOKS.vmDefaults.path) return mutate(review);
    return verdict(422, [...faultsOf(review.object, review.oldObject ?? undefined)].join(', '));
  }

  return serveJson(serving, async (call) => {
    const { method, path, body } = call;
    if (path === ROOT) return DISCOVERY;
    if (Object.values(WEBHOOKS).some((webhook) => webhook.path === path)) {
      const { request, ...envelope } = body as { request: Review };
      return { ...envelope, response: { uid: request.uid, ...(await admit(path, request)) } };
    }
    if (!call.trusted) throw refusal(401, 'subresources are served through the API server only');
    const [, namespace, plural = '', name = '', action = ''] = SUBRESOURCE.exec(path) ?? [];
    if (method !== 'PUT' || !VM_ACTIONS.includes(action)) return askGuestAgent(handler, call);
    return subresources.perform(plural, { namespace, name }, action, body);
  });
}
