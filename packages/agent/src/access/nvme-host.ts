// Reaches another node's export with the kernel's NVMe/TCP driver, which reconnects by itself.
import { isIP } from 'node:net';
import { dirname } from 'node:path/posix';
import { EXPORT_PORT } from '@site-recovery/api';
import type { NodeHost } from '../node-host.ts';
import { NodeProblem, readAttributes, run, setAttribute } from '../node/run.ts';
import { subsystemName, subsystemPrefix, volumeOf, type HostIdentity } from './names.ts';

const CONTROLLERS = '/sys/devices/virtual/nvme-fabrics';
/** With the driver's own multipathing, a namespace's device is filed here and not under its controller. */
const SUBSYSTEMS = '/sys/devices/virtual/nvme-subsystem';
const SECTOR_BYTES = 512;
const CONNECT_TIMEOUT_MS = 10_000;
/** The default is one connection for each processor, of which a node may have hundreds. */
const QUEUES = 4;

export interface Connection {
  visit: string;
  address: string;
  folder: string;
  /** `device` is `major:minor`. */
  namespaces: { volume: number; device: string; sizeBytes: number }[];
}

/** By the folder of each controller and subsystem. */
export async function allConnectedNames(host: NodeHost): Promise<Map<string, string>> {
  const attributes = await readAttributes(host, [CONTROLLERS, SUBSYSTEMS], ['subsysnqn']);
  return new Map([...attributes].map(([path, nqn]) => [dirname(path), nqn]));
}

export async function readConnections(host: NodeHost, resource: string): Promise<Connection[]> {
  const prefix = subsystemPrefix(resource);
  const folders = [...(await allConnectedNames(host))].filter(([, nqn]) => nqn.startsWith(prefix));
  const connections: Connection[] = [];
  for (const [folder, nqn] of folders.filter(([path]) => path.startsWith(CONTROLLERS))) {
    const related = folders.flatMap(([path, name]) => (name === nqn ? path : []));
    const attributes = await readAttributes(host, related, ['address', 'nsid', 'dev', 'size']);
    const namespaces = [...attributes].flatMap(([path, id]) => {
      const [device, size] = ['dev', 'size'].map((name) => attributes.get(`${dirname(path)}/${name}`));
      const sizeBytes = Number(size) * SECTOR_BYTES;
      return path.endsWith('/nsid') && device && sizeBytes > 0 ? [{ volume: volumeOf(id), device, sizeBytes }] : [];
    });
    const address = /^traddr=([^,]+)/.exec(attributes.get(`${folder}/address`) ?? '')?.[1] ?? '';
    connections.push({ visit: nqn.slice(prefix.length), address, folder, namespaces });
  }
  return connections;
}

export async function connect(
  host: NodeHost,
  { resource, visit, address }: { resource: string; visit: string; address: string },
  identity: HostIdentity,
): Promise<void> {
  // An IPv6 zone may hold any text.
  if (address.includes('%') || !isIP(address)) throw new Error(`${JSON.stringify(address)} is not an IP address`);
  const options = {
    ...{ transport: 'tcp', traddr: address, trsvcid: EXPORT_PORT, nqn: subsystemName(resource, visit) },
    ...{ hostnqn: identity.nqn, hostid: identity.id, nr_io_queues: QUEUES, ctrl_loss_tmo: -1, reconnect_delay: 1 },
  };
  const text = Object.entries(options).map((option) => option.join('='));
  await setAttribute(host, '/dev/nvme-fabrics', text.join(), CONNECT_TIMEOUT_MS).catch((error: Error) => {
    const message = `TCP port ${EXPORT_PORT} on ${address} does not serve the VM's disks to this node. Open it between the site's nodes. (${error.message})`;
    throw new NodeProblem('ExportUnreachable', message);
  });
}

export const disconnect = (host: NodeHost, { folder }: Connection): Promise<void> =>
  setAttribute(host, `${folder}/delete_controller`, '1', CONNECT_TIMEOUT_MS);

/** The kernel shows the name that admits this node to every user, and so to every pod. */
export async function hideIdentity(host: NodeHost, { folder }: Connection): Promise<void> {
  await run(host, ['chmod', '400', `${folder}/hostnqn`]);
}
