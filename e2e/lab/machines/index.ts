import type { DrbdKind, DrbdMajor, Machines, MachinesOptions } from './machines.ts';
import { ModelMachines } from './model/model-machines.ts';
import { realDrbdMajor } from './real/drbd-modules.ts';
import { RealMachines } from './real/real-machines.ts';

export * from './machines.ts';

export function majorOf(drbd: DrbdKind): DrbdMajor {
  if (drbd === 'real') return realDrbdMajor();
  return drbd === 'model' ? 9 : 8;
}

export function startMachines(options: MachinesOptions): Promise<Machines> {
  if (options.drbd === 'real') return RealMachines.start(options);
  return Promise.resolve(new ModelMachines(options.sites, majorOf(options.drbd)));
}
