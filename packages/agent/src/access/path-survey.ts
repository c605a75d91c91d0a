// Reads one VM's devices, exports and imports from the kernel. Only the agent makes them, so most of that is read once.
import { frontendDevicePath } from '@site-recovery/api';
import type { Export, FrontendDevice, Paths, Slot } from '@site-recovery/arbitration';
import { DRBD_MAJOR } from '../drbd/commands.ts';
import type { NodeHost } from '../node-host.ts';
import { ask } from '../node/run.ts';
import { hasFailedPath, listDevices, tableOf, type MappedDevice, type Table } from './device-mapper.ts';
import { ownerOf } from './names.ts';
import { readConnections, type Connection } from './nvme-host.ts';
import { NvmeTarget, type Subsystem } from './nvme-target.ts';

interface Details {
  table: Table;
  isLinked: boolean;
}

export type SurveyedDevice = MappedDevice & Details & { volume: number; isBroken: boolean };

export type Part = 'devices' | 'exports' | 'imports';

export const deviceName = (resource: string, volume: number): string => `${resource}-${volume}`;
export const slotDeviceName = (resource: string, volume: number, slot: Slot): string =>
  `${resource}-${volume}-slot${slot}`;

export const linkOf = ({ uuid, volume }: Pick<SurveyedDevice, 'uuid' | 'volume'>): string =>
  frontendDevicePath(ownerOf(uuid).resourceUid, volume);

export class PathSurvey {
  devices: SurveyedDevice[] = [];
  slots: (MappedDevice & { volume: number; slot: Slot })[] = [];
  subsystems: Subsystem[] = [];
  connections: Connection[] = [];
  slotsAreSettled = false;
  /** The size that each exported volume was last said to have, by `visit/volume`. The kernel does not show it. */
  readonly announced = new Map<string, number>();
  readonly target: NvmeTarget;
  private readonly stale: Set<Part>;
  private readonly details = new Map<string, Details>();

  /** `mayExist` is false where the node is known to have none of them. */
  constructor(
    private readonly host: NodeHost,
    private readonly resource: string,
    mayExist: boolean,
  ) {
    this.target = new NvmeTarget(host, resource);
    this.stale = new Set(mayExist ? ['devices', 'exports', 'imports'] : []);
  }

  get isEmpty(): boolean {
    return [this.devices, this.slots, this.subsystems, this.connections].every(({ length }) => length === 0);
  }

  /** Call it before changing any of these, since a command that fails may have taken effect. */
  forget(...parts: Part[]): void {
    for (const part of parts) this.stale.add(part);
    if (parts.includes('devices')) this.details.clear();
  }

  /** For what changes by itself: whether a device is open or broken, and what an import offers. */
  lookAgain(): void {
    if (this.devices.length > 0) this.stale.add('devices');
    if (this.connections.length > 0) this.stale.add('imports');
  }

  async read(): Promise<Paths> {
    const { host, resource, stale } = this;
    if (stale.has('imports')) this.connections = await readConnections(host, resource);
    if (stale.has('exports')) this.subsystems = await this.target.read();
    if (stale.has('devices')) await this.readDevices();
    stale.clear();
    return {
      devices: this.devices.map((device) => this.describe(device)),
      exports: this.subsystems.map((subsystem) => this.describeExport(subsystem)),
      imports: this.connections.map(({ visit, address, namespaces }) => ({
        visit,
        address,
        volumes: namespaces.map(({ volume: number, sizeBytes }) => ({ number, sizeBytes })),
      })),
      slotted: this.slots[0]?.volume,
      slotsAreSettled: this.slotsAreSettled,
    };
  }

  private async readDevices(): Promise<void> {
    const { host, resource } = this;
    const [devices, slots]: [SurveyedDevice[], PathSurvey['slots']] = [[], []];
    for (const found of await listDevices(host, `${resource}-`)) {
      const [number, slot] = found.name.slice(resource.length + 1).split('-slot');
      const device = { ...found, volume: Number(number) };
      if (slot !== undefined) {
        slots.push({ ...device, slot: slot === '1' ? 1 : 0 });
        continue;
      }
      const details = this.details.get(device.name) ?? {
        table: await tableOf(host, device.name),
        isLinked: (await ask(host, ['readlink', linkOf(device)])) === device.path,
      };
      this.details.set(device.name, details);
      const isBroken = details.table.kind === 'multipath' && (await hasFailedPath(host, device.name));
      devices.push({ ...device, ...details, isBroken });
    }
    Object.assign(this, { devices, slots });
  }

  private describe({ volume, uuid, table, isOpen, isLinked, isBroken }: SurveyedDevice): FrontendDevice {
    const slot = this.slots.find(({ number }) => number === table.source)?.slot;
    const isImported = this.connections.some(({ namespaces }) =>
      namespaces.some(({ device }) => device === table.source),
    );
    const isOnCopy = slot !== undefined || table.source?.startsWith(`${DRBD_MAJOR}:`);
    // A device that fails all I/O has been abandoned, and belongs to no visit any more.
    const visit = table.kind === 'error' ? undefined : ownerOf(uuid).visit;
    const source = isOnCopy ? 'copy' : isImported ? 'import' : 'nothing';
    return { number: volume, visit, source, slot, sizeBytes: table.sizeBytes, isOpen, isLinked, isBroken };
  }

  private describeExport({ visit, isListening, namespaces }: Subsystem): Export {
    const volumes = namespaces.map(({ volume: number, isEnabled, devicePath }) => ({
      number,
      slot: this.slots.find(({ path }) => path === devicePath)?.slot,
      sizeBytes: isEnabled ? (this.announced.get(`${visit}/${number}`) ?? 0) : 0,
    }));
    return { visit, isListening, volumes };
  }
}
