// The kernel's NVMe target, which is set up by making folders and links in configfs.
import { basename } from 'node:path/posix';
import type { Blocks } from '../../streams/records.ts';
import type { Computer } from '../computer.ts';
import { newFolder, type Entry, type Folder } from '../files.ts';
import { ioError, openPath, until, type BlockDevice, type Io } from './block-device.ts';

const ROOT = '/sys/kernel/config/nvmet';

const folder = (children: Record<string, Entry>, make?: Folder['make']): Folder => ({
  kind: 'folder',
  children: new Map(Object.entries(children)),
  make,
});

const text = (content = ''): Entry & { kind: 'text' } => ({ kind: 'text', content });

export class Namespace {
  sizeBytes: number;
  isEnabled = true;
  private inFlight = 0;

  constructor(
    private readonly computer: Computer,
    readonly device: BlockDevice,
  ) {
    device.hold(1);
    this.sizeBytes = device.sizeBytes;
  }

  /** It reaches the disk whether or not anyone is left to hear of that. */
  async perform(io: Io): Promise<Blocks> {
    if (!this.isEnabled) throw ioError();
    this.inFlight++;
    return this.device.perform(io).finally(() => this.inFlight--);
  }

  async disable(): Promise<void> {
    const isFirst = this.isEnabled;
    this.isEnabled = false;
    await until(this.computer, () => this.inFlight === 0);
    if (isFirst) this.device.hold(-1);
  }
}

export interface Request {
  port: string;
  nqn: string;
  hostNqn: string;
}

export class NvmeTarget {
  /** Each hears that a namespace has come, gone or grown. */
  readonly controllers = new Set<() => void>();
  private readonly enabled = new WeakMap<Entry, Namespace>();

  constructor(private readonly computer: Computer) {
    const subsystem = (): Folder =>
      folder({ namespaces: folder({}, () => this.namespaceFolder()), allowed_hosts: newFolder() });
    const addresses = ['adrfam', 'traddr', 'trsvcid', 'trtype'];
    const port = (): Folder =>
      folder({ ...Object.fromEntries(addresses.map((name) => [`addr_${name}`, text()])), subsystems: newFolder() });
    const root = { subsystems: folder({}, subsystem), ports: folder({}, port), hosts: newFolder() };
    computer.files.put(ROOT, folder(root));
  }

  /** By ID. Undefined if it would refuse the connection. */
  namespacesFor({ port, nqn, hostNqn }: Request): Map<string, Namespace> | undefined {
    const { files, isOn, machine } = this.computer;
    const valueOf = (path: string): unknown => (files.open(path) as { content?: string } | undefined)?.content;
    const listener = this.namesIn(`${ROOT}/ports`)
      .map((id) => `${ROOT}/ports/${id}`)
      .find((path) => valueOf(`${path}/addr_trsvcid`) === port && valueOf(`${path}/addr_traddr`) === machine.address);
    const subsystem = `${listener}/subsystems/${nqn}`;
    const admitted = this.namesIn(`${subsystem}/allowed_hosts`).map((name) =>
      basename(files.follow(`${subsystem}/allowed_hosts/${name}`).path),
    );
    if (!isOn || !admitted.includes(hostNqn)) return undefined;
    const { children } = files.open(`${subsystem}/namespaces`) as Folder;
    const all = [...children].map(([id, entry]) => [id, this.enabled.get(entry)] as const);
    return new Map(all.flatMap(([id, namespace]) => (namespace?.isEnabled ? [[id, namespace]] : [])));
  }

  private namesIn(path: string): string[] {
    const entry = this.computer.files.open(path);
    return entry?.kind === 'folder' ? [...entry.children.keys()] : [];
  }

  private namespaceFolder(): Folder {
    const devicePath = text();
    const announce = (): void => this.controllers.forEach((rescan) => rescan());
    const enable = async (value: string): Promise<void> => {
      const namespace = this.enabled.get(entry);
      if (value === '1' && !namespace?.isEnabled)
        this.enabled.set(entry, new Namespace(this.computer, openPath(this.computer, devicePath.content)));
      if (value === '0') await namespace?.disable();
      announce();
    };
    const revalidate = (): void => {
      const namespace = this.enabled.get(entry);
      if (namespace) namespace.sizeBytes = namespace.device.sizeBytes;
      announce();
    };
    const entry: Folder = folder({
      device_path: devicePath,
      enable: { ...text('0'), store: enable },
      revalidate_size: { ...text(), store: revalidate },
    });
    return entry;
  }
}
