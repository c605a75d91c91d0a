import { createHash } from 'node:crypto';
import type { InstanceSpec, VirtualMachine, VirtualMachineInstance } from './types.ts';

/** What a guest knows itself by. */
export interface Identity {
  uuid?: string;
  serial?: string;
  /** By interface name. */
  macs?: Record<string, string>;
}

const FIRMWARE_UUID_NAMESPACE = Buffer.from('6a1a24a1406146078bf4a3963d0c5895', 'hex');

/** The version 5 UUID that KubeVirt gives a VM whose spec has none. */
export function defaultFirmwareUuid(vmName: string): string {
  const bytes = createHash('sha1').update(FIRMWARE_UUID_NAMESPACE).update(vmName).digest().subarray(0, 16);
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x50, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** The parts of a VM's identity that its spec leaves open, which the other site would fill in differently. */
export function unpinnedIdentity(vm: VirtualMachine, vmi: VirtualMachineInstance | undefined): Identity {
  const { firmware, devices } = vm.spec.template.spec.domain;
  const running = vmi?.spec.domain.firmware;
  const macs = (devices.interfaces ?? []).flatMap(({ name, macAddress }): [string, string][] => {
    const mac = vmi?.status?.interfaces?.find((candidate) => candidate.name === name)?.mac;
    return mac && !macAddress ? [[name, mac]] : [];
  });
  return {
    ...(!firmware?.uuid && { uuid: running?.uuid ?? defaultFirmwareUuid(vm.metadata.name) }),
    ...(!firmware?.serial && running?.serial && { serial: running.serial }),
    ...(macs.length > 0 && { macs: Object.fromEntries(macs) }),
  };
}

/** Fills in what the spec leaves open. A value of the user's own wins. */
export function pinIdentity({ domain }: InstanceSpec, { uuid, serial, macs }: Identity): void {
  if (uuid) (domain.firmware ??= {}).uuid ??= uuid;
  if (serial) (domain.firmware ??= {}).serial ??= serial;
  const pinned = new Map(Object.entries(macs ?? {}));
  for (const device of domain.devices.interfaces ?? []) {
    if (pinned.has(device.name)) device.macAddress ??= pinned.get(device.name);
  }
}

export function unpinIdentity({ domain }: InstanceSpec, { uuid, serial, macs }: Identity): void {
  const { firmware } = domain;
  if (firmware) {
    if (firmware.uuid === uuid) delete firmware.uuid;
    if (firmware.serial === serial) delete firmware.serial;
    if (Object.keys(firmware).length === 0) delete domain.firmware;
  }
  for (const device of domain.devices.interfaces ?? []) {
    if (device.macAddress === macs?.[device.name]) delete device.macAddress;
  }
}
