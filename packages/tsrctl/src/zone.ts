import {
  bySeniority,
  findCluster,
  protectionGroups,
  protectionZones,
  type ProtectionGroup,
  type ProtectionZone,
  type ZoneCluster,
} from '@site-recovery/api';
import { someOf } from '@site-recovery/rules';
import { usageError } from './cli/arguments.ts';
import { CliError } from './cli/errors.ts';
import type { Session } from './connect.ts';

export async function readZone({ client, namespace }: Session): Promise<ProtectionZone> {
  const [zone] = (await client.list(protectionZones, { namespace })).sort(bySeniority);
  if (zone) return zone;
  const elsewhere = (await client.list(protectionZones).catch(() => [])).map(({ metadata }) => metadata.namespace);
  throw usageError(
    `namespace "${namespace}" has no ProtectionZone`,
    elsewhere.length > 0 ? `Choose a zone with -n: ${someOf(elsewhere, 10)}.` : "Name the zone's namespace with -n.",
  );
}

export function clusterOf(zone: ProtectionZone, nameOrId: string): ZoneCluster {
  const cluster = findCluster(zone, nameOrId);
  if (cluster) return cluster;
  const names = zone.spec.clusters.map(({ name }) => name).join(' and ');
  throw usageError(`zone ${zone.metadata.name} has no cluster "${nameOrId}"`, `Its clusters are ${names}.`);
}

export async function readGroup({ client, namespace }: Session, name: string): Promise<ProtectionGroup> {
  const group = await client.get(protectionGroups, { namespace, name });
  if (group) return group;
  const names = (await client.list(protectionGroups, { namespace })).map(({ metadata }) => metadata.name);
  const next = names.length > 0 ? `It has ${someOf(names, 10)}.` : 'Create one that lists the VMs.';
  throw new CliError(`namespace "${namespace}" has no ProtectionGroup "${name}"`, next);
}
