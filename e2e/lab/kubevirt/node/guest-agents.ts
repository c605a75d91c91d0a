import { parseDuration } from '@site-recovery/api';
import { refusal, type Call } from '../json-server.ts';
import type { Handler } from './handler.ts';

const ACTION = /\/namespaces\/([^/]+)\/virtualmachineinstances\/([^/]+)\/(freeze|unfreeze)$/;

/** Answers the calls that virt-api passes on to virt-handler. */
export async function askGuestAgent(handler: Handler, { method, path, body, trusted }: Call): Promise<void> {
  if (!trusted) throw refusal(401, 'only virt-api may call virt-handler');
  const [, namespace, name, action] = ACTION.exec(path) ?? [];
  if (method !== 'PUT' || !action) throw refusal(404, `the lab does not serve ${method} ${path}`);
  const domain = handler.domainOf(`${namespace}/${name}`);
  if (!domain?.hasAgent) throw refusal(500, `no guest agent of ${namespace}/${name} is connected`);
  if (action === 'unfreeze') return domain.thaw();
  const timeoutMs = parseDuration((body as { unfreezeTimeout?: string }).unfreezeTimeout ?? '');
  if (timeoutMs === undefined) throw refusal(400, 'unfreezeTimeout must be a duration');
  await domain.freeze(timeoutMs);
}
