import { createHash } from 'node:crypto';
import type { InstanceSpec, NetworkInterface, VirtualMachine, VirtualMachineInstance } from './types.ts';

/** What a guest knows itself by. */
export interface Identity {
  uuid?: string;
  serial?: string;
  /** By interface name. */
  macs?: Record<string, string>;
  /** The one that KubeVirt attaches to a VM that lists none. It must be listed in order to have a MAC address. */
  defaultInterface?: NetworkInterface;
}

const DEFAULT_INTERFACE = 'default';

const FIRMWARE_UUID_NAMESPACE = Buffer.from('6a1a24a1406146078bf4a3963d0c5895', 'hex');

/** The version 5 UUID that KubeVirt gives a VM whose spec has none. */
export function defaultFirmwareUuid(vmName: string): string {
  const bytes = createHash('sha1').update(FIRMWARE_UUID_NAMESPACE).update(vmName).digest().subarray(0, 16);
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x50, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

const listsNoInterface = ({ domain, networks }: InstanceSpec): boolean =>
  !domain.devices.interfaces?.length && !networks?.length && domain.devices.autoattachPodInterface !== false;

function defaultInterfaceOf(vm: VirtualMachine, vmi: VirtualMachineInstance | undefined): NetworkInterface | undefined {
  const [attached, ...others] = vmi?.spec.domain.devices?.interfaces ?? [];
  const isDefault = attached?.name === DEFAULT_INTERFACE && others.length === 0 && !!vmi?.spec.networks?.[0]?.pod;
  if (!isDefault || !listsNoInterface(vm.spec.template.spec)) return undefined;
  // The rest comes from the VM's preference, which the user may yet change.
  const { name, masquerade, bridge, binding } = attached;
  return { name, ...(masquerade && { masquerade }), ...(bridge && { bridge }), ...(binding && { binding }) };
}

/** The parts of a VM's identity that its spec leaves open, which the other site would fill in differently. */
export function unpinnedIdentity(vm: VirtualMachine, vmi: VirtualMachineInstance | undefined): Identity {
  const { firmware, devices } = vm.spec.template.spec.domain;
  const running = vmi?.spec.domain.firmware;
  const defaultInterface = defaultInterfaceOf(vm, vmi);
  const interfaces = defaultInterface ? [defaultInterface] : (devices.interfaces ?? []);
  const macs = interfaces.flatMap(({ name, macAddress }): [string, string][] => {
    const mac = vmi?.status?.interfaces?.find((candidate) => candidate.name === name)?.mac;
    return mac && !macAddress ? [[name, mac]] : [];
  });
  return {
    ...(!firmware?.uuid && { uuid: running?.uuid ?? defaultFirmwareUuid(vm.metadata.name) }),
    ...(!firmware?.serial && running?.serial && { serial: running.serial }),
    ...(macs.length > 0 && { macs: Object.fromEntries(macs), ...(defaultInterface && { defaultInterface }) }),
  };
}

/** What a cluster gave the VM at its creation is in no manifest, so replacing the VM would drop it. */
export function withDroppedIdentity(pinned: Identity, stored: VirtualMachine, incoming: VirtualMachine): Identity {
  const [before, now] = [stored.spec.template.spec.domain, incoming.spec.template.spec.domain];
  const dropped = (field: 'uuid' | 'serial'): string | undefined =>
    now.firmware?.[field] ? undefined : before.firmware?.[field];
  const macs = (now.devices.interfaces ?? []).flatMap(({ name, macAddress }): [string, string][] => {
    const mac = before.devices.interfaces?.find((device) => device.name === name)?.macAddress;
    return mac && !macAddress ? [[name, mac]] : [];
  });
  return {
    ...pinned,
    uuid: dropped('uuid') ?? pinned.uuid,
    serial: dropped('serial') ?? pinned.serial,
    macs: macs.length > 0 ? { ...pinned.macs, ...Object.fromEntries(macs) } : pinned.macs,
  };
}

/** Fills in what the spec leaves open. A value of the user's own wins. */
export function pinIdentity(spec: InstanceSpec, { uuid, serial, macs, defaultInterface }: Identity): void {
  const { domain } = spec;
  if (defaultInterface && listsNoInterface(spec)) {
    domain.devices.interfaces = [{ ...defaultInterface }];
    spec.networks = [{ name: defaultInterface.name, pod: {} }];
  }
  if (uuid) (domain.firmware ??= {}).uuid ??= uuid;
  if (serial) (domain.firmware ??= {}).serial ??= serial;
  const pinned = new Map(Object.entries(macs ?? {}));
  for (const device of domain.devices.interfaces ?? []) {
    if (pinned.has(device.name)) device.macAddress ??= pinned.get(device.name);
  }
}

/** False once the user has built on it. */
function isOnlyInterface({ domain, networks = [] }: InstanceSpec, added: NetworkInterface): boolean {
  const { interfaces = [] } = domain.devices;
  const entriesOf = (value: object = {}): string => JSON.stringify(Object.entries(value).sort());
  const isOursAlone = (list: object[], ours: object): boolean =>
    list.length === 1 && entriesOf(list[0]) === entriesOf(ours);
  return isOursAlone(interfaces, added) && isOursAlone(networks, { name: added.name, pod: {} });
}

export function unpinIdentity(spec: InstanceSpec, { uuid, serial, macs, defaultInterface }: Identity): void {
  const { domain } = spec;
  const { firmware } = domain;
  if (firmware) {
    if (firmware.uuid === uuid) delete firmware.uuid;
    if (firmware.serial === serial) delete firmware.serial;
    if (Object.keys(firmware).length === 0) delete domain.firmware;
  }
  for (const device of domain.devices.interfaces ?? []) {
    if (device.macAddress === macs?.[device.name]) delete device.macAddress;
  }
  if (!defaultInterface || !isOnlyInterface(spec, defaultInterface)) return;
  delete domain.devices.interfaces;
  delete spec.networks;
}
