import { serviceAccountUser } from '@site-recovery/api';
import { ApiError } from '@site-recovery/kube';
import { stringify } from 'yaml';
import { ZONE_NAMESPACE, type Manifest, type RunningLab } from '../../harness/standalone.ts';
import { resourceOf } from '../../lab/manifest.ts';
import { MONITOR_ACCOUNT } from './objects.ts';
import type { Write } from './writes.ts';

const MONITOR = { user: serviceAccountUser(ZONE_NAMESPACE, MONITOR_ACCOUNT) };
const MONITORED = ['RPOEvent', 'ReplicationGroupStatus'];

export const yaml = (...objects: object[]): string =>
  objects.map((object) => stringify(object, { version: '1.1' })).join('---\n');

/** Resolves to the API server's error, or to undefined if the write passed. */
export const refusal = (attempt: Promise<unknown>): Promise<ApiError | undefined> =>
  attempt.then(
    () => undefined,
    (error: Error) => (error instanceof ApiError ? error : Promise.reject(error)),
  );

export interface Sender {
  /** The monitor's kinds are sent as the monitor, unless the write says otherwise. */
  send: (write: Write, dryRun?: boolean) => Promise<Manifest>;
  tryOut: (object: Manifest) => Promise<Manifest>;
  /** Creates the object, and gives it its status. */
  store: (object: Manifest) => Promise<void>;
}

export function senderTo(lab: RunningLab): Sender {
  async function send(write: Write, dryRun = true): Promise<Manifest> {
    const { object, byStranger } = write;
    const resource = await resourceOf(lab.manager, object);
    const options = { dryRun, impersonate: MONITORED.includes(object.kind) && !byStranger ? MONITOR : undefined };
    if (write.verb === 'create') return lab.manager.create(resource, object, options);
    if (write.verb === 'patch') return lab.manager.patch(resource, object.metadata, write.patch, options);
    if (await lab.manager.delete(resource, object.metadata, options)) return object;
    throw new Error(`There is no ${object.kind} ${object.metadata.name} to delete`);
  }

  async function store({ status, ...object }: Manifest): Promise<void> {
    await send({ verb: 'create', object }, false);
    const resource = await resourceOf(lab.manager, object);
    if (status) await lab.manager.patch(resource, object.metadata, { status }, { subresource: 'status' });
  }

  return { send, store, tryOut: (object) => send({ verb: 'create', object }) };
}
