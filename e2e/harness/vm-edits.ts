// Additions to a sample VM's manifest, made in place.
import type { VirtualMachine, Volume } from '@site-recovery/kubevirt';

export function addVolume({ spec: { template } }: VirtualMachine, volume: Volume, disk: object = {}): void {
  (template.spec.volumes ??= []).push(volume);
  (template.spec.domain.devices.disks ??= []).push({ name: volume.name, ...disk });
}

export function addNetwork({ spec: { template } }: VirtualMachine, networkName: string): void {
  (template.spec.networks ??= []).push({ name: 'lan', multus: { networkName } });
  (template.spec.domain.devices.interfaces ??= []).push({ name: 'lan', bridge: {} });
}
