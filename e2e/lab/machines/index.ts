import type { Machines, MachinesOptions } from './machines.ts';
import { ModelMachines } from './model/model-machines.ts';
import { RealMachines } from './real/real-machines.ts';

export * from './machines.ts';

export function startMachines(options: MachinesOptions): Promise<Machines> {
  return options.drbd === 'real' ? RealMachines.start(options) : Promise.resolve(new ModelMachines(options.sites));
}
