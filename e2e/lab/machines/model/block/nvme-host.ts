// The kernel's NVMe/TCP driver. While its target is away it keeps trying to connect, and I/O waits.
import type { Blocks } from '../../streams/records.ts';
import type { Computer } from '../computer.ts';
import type { Entry } from '../files.ts';
import { ioError, until, type BlockDevice, type Io } from './block-device.ts';
import type { Namespace, Request } from './nvme-target.ts';

const CONTROLLERS = '/sys/devices/virtual/nvme-fabrics/ctl';
const NAMESPACE_MAJOR = 260;
const SECTOR_BYTES = 512;

const text = (content: string | number): Entry & { kind: 'text' } => ({ kind: 'text', content: `${content}\n` });

class Controller {
  private readonly folder: string;
  private readonly devices = new Map<string, BlockDevice & { number: string; sizeBytes: number }>();
  private isDeleted = false;

  constructor(
    private readonly computer: Computer,
    private readonly address: string,
    private readonly request: Request,
  ) {
    const { files, network } = computer;
    if (!this.offered()) throw new Error('Connection refused');
    this.folder = `${CONTROLLERS}/nvme${computer.nextNumber()}`;
    files.put(`${this.folder}/subsysnqn`, text(request.nqn));
    files.put(`${this.folder}/hostnqn`, text(request.hostNqn));
    files.put(`${this.folder}/address`, text(`traddr=${address},trsvcid=${request.port}`));
    const { controllers } = (network.computers.get(address) as Computer).nvmeTarget;
    const rescan = (): void => this.rescan();
    const remove = (): void => {
      this.isDeleted = true;
      controllers.delete(rescan);
      for (const id of this.devices.keys()) this.drop(id);
      files.remove(this.folder);
    };
    files.put(`${this.folder}/delete_controller`, { kind: 'text', content: '', store: remove });
    controllers.add(rescan);
    rescan();
  }

  private offered(): Map<string, Namespace> | undefined {
    return this.computer.network.computers.get(this.address)?.nvmeTarget.namespacesFor(this.request);
  }

  private rescan(): void {
    const { files, stackedDevices } = this.computer;
    const offered = this.offered();
    for (const id of offered ? this.devices.keys() : []) if (!offered?.has(id)) this.drop(id);
    for (const [id, { sizeBytes }] of offered ?? []) {
      const number = this.devices.get(id)?.number ?? `${NAMESPACE_MAJOR}:${this.computer.nextNumber()}`;
      const device = { number, sizeBytes, hold: (): void => undefined, perform: (io: Io) => this.perform(id, io) };
      this.devices.set(id, device);
      stackedDevices.set(number, device);
      for (const [name, value] of Object.entries({ nsid: id, dev: number, size: sizeBytes / SECTOR_BYTES }))
        files.put(`${this.folder}/n${id}/${name}`, text(value));
    }
  }

  private drop(id: string): void {
    this.computer.stackedDevices.delete(this.devices.get(id)?.number ?? '');
    this.computer.files.remove(`${this.folder}/n${id}`);
    this.devices.delete(id);
  }

  /** An answer that comes after the connection has gone is never heard, and the I/O is sent again. */
  private async perform(id: string, io: Io): Promise<Blocks> {
    const isConnected = (): boolean => !this.isDeleted && this.offered() !== undefined;
    for (;;) {
      await until(this.computer, () => this.isDeleted || isConnected());
      const answer = this.isDeleted ? undefined : this.offered()?.get(id)?.perform(io);
      if (!answer) throw ioError();
      let isAnswered = false;
      const settled = Promise.allSettled([answer]).then(() => (isAnswered = true));
      await Promise.race([settled, until(this.computer, () => isAnswered || !isConnected()).catch(() => undefined)]);
      if (isAnswered && isConnected() && this.computer.isOn) return answer;
    }
  }
}

export function loadNvmeHost(computer: Computer): void {
  const connect = (line: string): void => {
    const options = new URLSearchParams(line.replaceAll(',', '&'));
    const [address = '', port = '', nqn = '', hostNqn = ''] = ['traddr', 'trsvcid', 'nqn', 'hostnqn'].map(
      (name) => options.get(name) ?? '',
    );
    new Controller(computer, address, { port, nqn, hostNqn });
  };
  computer.files.put('/dev/nvme-fabrics', { kind: 'text', content: '', store: connect });
}
