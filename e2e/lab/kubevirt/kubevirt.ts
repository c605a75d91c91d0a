import type { ClusterView } from '../cluster-view.ts';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import type { KeyPair } from '../control-plane/credentials.ts';
import type { Machines } from '../machines/machines.ts';
import { applyAll } from '../manifest.ts';
import type { Endpoint } from '../network/egress-proxy.ts';
import { LOCALHOST } from '../network/loopback.ts';
import type { LabOptions } from '../options.ts';
import type { Scheduler } from '../pods/scheduler.ts';
import { vmManifest } from '../sample-vm.ts';
import type { Attachments } from '../storage/attachments.ts';
import { waitFor } from '../wait-for.ts';
import { KUBEVIRT_NAMESPACE } from './account.ts';
import { serveVirtApi } from './api/server.ts';
import { Cdi } from './cdi.ts';
import { MigrationController } from './controller/migration-controller.ts';
import { RestoreController } from './controller/restores.ts';
import { SnapshotController } from './controller/snapshots.ts';
import { VmController } from './controller/vm-controller.ts';
import { VmiController } from './controller/vmi-controller.ts';
import { Handler } from './node/handler.ts';
import { LauncherKubelet } from './node/launcher-kubelet.ts';
import { VMS, type Vm } from './objects.ts';
import { RealKubeVirt } from './real/programs.ts';
import { REAL_WEBHOOKS } from './real/setup.ts';
import { SUBRESOURCE_GROUP, VIRT_API_HOST, virtApiRegistration, WEBHOOKS } from './registration.ts';
import { VirtView } from './virt-view.ts';

export interface KubeVirtParts {
  options: LabOptions;
  plane: ControlPlane;
  view: ClusterView;
  machines: Machines;
  scheduler: Scheduler;
  attachments: Attachments;
  serving: KeyPair;
  scratch: string;
  logs: string;
  /** The names that the API server's egress proxy knows. */
  namedHosts: Map<string, Endpoint>;
}

/** KubeVirt on one site. What runs on the nodes, and CDI, are always stand-ins. virt-api and virt-controller may be real. */
export class KubeVirt {
  readonly handler: Handler;
  private readonly virt: VirtView;
  private readonly launchers: LauncherKubelet;

  constructor(private readonly parts: KubeVirtParts) {
    const { view, machines, attachments, options } = parts;
    this.virt = new VirtView(view);
    this.handler = new Handler(this.virt, machines, options.launcherPods ?? true);
    this.launchers = new LauncherKubelet({ virt: this.virt, machines, attachments, handler: this.handler });
    new Cdi(this.virt);
  }

  /** Resolves once VMs are admitted by virt-api, and its subresources are served. */
  async start(): Promise<void> {
    const { options, view, serving, namedHosts } = this.parts;
    const isReal = options.kubevirt === 'real';
    const port = await (isReal ? new RealKubeVirt(this.parts, this.handler).start() : this.startStandIns());
    namedHosts.set(VIRT_API_HOST, { host: LOCALHOST, port });
    const webhooks = [...Object.values(WEBHOOKS), ...(isReal ? REAL_WEBHOOKS : [])];
    await applyAll(view.client, virtApiRegistration(webhooks, port, serving.cert));

    const probe = vmManifest({ namespace: KUBEVIRT_NAMESPACE, name: 'probe' }) as unknown as Vm;
    const admitted = (): Promise<Vm> => view.client.create(VMS, probe, { dryRun: true });
    await waitFor(`virt-api on ${view.name} to admit VMs`, admitted, {
      until: (vm) => vm.spec.template.spec.architecture,
    });
    await waitFor(`the subresources on ${view.name}`, () =>
      view.client.request('GET', `/apis/${SUBRESOURCE_GROUP}/v1`),
    );
  }

  powerChanged(node: string): void {
    this.handler.powerChanged(node);
    this.launchers.powerChanged(node);
  }

  private startStandIns(): Promise<number> {
    const { options, scheduler, serving } = this.parts;
    new VmController(this.virt);
    new MigrationController(this.virt);
    new SnapshotController(this.virt);
    new RestoreController(this.virt);
    new VmiController(this.virt, options.launcherPods === false ? scheduler : undefined);
    return serveVirtApi(this.virt, this.handler, serving);
  }
}
