import { errorMessage } from '@site-recovery/kube';
import type { NodeHost } from '../node-host.ts';
import { isOurResource } from '../node/paths.ts';
import { ask, run } from '../node/run.ts';
import { listDevices } from './device-mapper.ts';
import { resourceOfSubsystem } from './names.ts';
import { allConnectedNames } from './nvme-host.ts';
import { allSubsystems, TARGET_FOLDER } from './nvme-target.ts';

const MODULES = ['dm_multipath', 'dm_round_robin', 'nvme_tcp', 'nvmet_tcp'];

/** Loads what a node needs to share disks with others. Resolves to why it cannot, if it cannot. */
export async function prepareSharing(host: NodeHost): Promise<string | undefined> {
  const exists = async (path: string): Promise<boolean> => (await ask(host, ['stat', '-c', '%F', path])) !== undefined;
  try {
    for (const module of MODULES) if (!(await exists(`/sys/module/${module}`))) await run(host, ['modprobe', module]);
    if (!(await exists(TARGET_FOLDER))) await run(host, ['mount', '-t', 'configfs', 'none', '/sys/kernel/config']);
    return undefined;
  } catch (error) {
    return errorMessage(error);
  }
}

/** The VMs, by DRBD's names for them, that have a device, an export or an import on the node. */
export async function resourcesWithPaths(host: NodeHost): Promise<Set<string>> {
  const devices = (await ask(host, ['stat', '-c', '%F', '/dev/mapper/control'])) ? await listDevices(host, 'sr-') : [];
  const subsystems = [...(await allSubsystems(host)), ...(await allConnectedNames(host)).values()];
  const names = [
    ...devices.map(({ name }) => name.split('-').slice(0, 2).join('-')),
    ...subsystems.flatMap((nqn) => resourceOfSubsystem(nqn) ?? []),
  ];
  return new Set(names.filter(isOurResource));
}
