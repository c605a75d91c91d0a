import { createHmac } from 'node:crypto';

const NQN_PREFIX = 'nqn.2025-01.io.trilio.siterecovery';

/** A visit's ID comes from the API, and goes into paths and option lists. */
function checked(visit: string): string {
  if (!/^[\w-]{1,64}$/.test(visit)) throw new Error(`${JSON.stringify(visit)} cannot name a visit`);
  return visit;
}

export const subsystemPrefix = (resource: string): string => `${NQN_PREFIX}:${resource}:`;

export const subsystemName = (resource: string, visit: string): string => subsystemPrefix(resource) + checked(visit);

export const resourceOfSubsystem = (nqn: string): string | undefined =>
  nqn.startsWith(`${NQN_PREFIX}:`) ? nqn.split(':')[1] : undefined;

export interface HostIdentity {
  nqn: string;
  id: string;
}

/** An export admits one host name, which only a holder of the peer key can work out. */
export function hostIdentity(secret: string, visit: string): HostIdentity {
  const digest = createHmac('sha256', secret).update(checked(visit)).digest('hex');
  const id = digest.slice(32).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  return { nqn: `${NQN_PREFIX}:key:${digest.slice(0, 32)}`, id };
}

/** NVMe counts its namespaces from 1. */
export const namespaceOf = (volume: number): number => volume + 1;
export const volumeOf = (namespace: string | undefined): number => Number(namespace) - 1;

/** Whose device it is goes into its UUID, so that the kernel remembers it. */
export interface DeviceOwner {
  resourceUid: string;
  visit?: string;
}

export const deviceUuid = (part: string, { resourceUid, visit }: DeviceOwner): string =>
  ['SR', part, resourceUid, ...(visit ? [checked(visit)] : [])].join('=');

export function ownerOf(uuid: string): DeviceOwner {
  const [, , resourceUid = '', visit] = uuid.split('=');
  return { resourceUid, visit };
}
