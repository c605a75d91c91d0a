import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { kubernetesBinaries } from '../binaries/kubernetes.ts';
import { Layout } from '../layout.ts';
import type { KubernetesVersion } from '../options.ts';
import { startReaper } from '../reaper.ts';
import { ControlPlane } from './control-plane.ts';
import { servingCertificate } from './credentials.ts';
import { startEtcd } from './etcd.ts';

export interface BareOptions {
  /** Names the folder of its logs. */
  name: string;
  kubernetes?: KubernetesVersion;
  /** For the API server. */
  flags?: string[];
  env?: Record<string, string>;
}

export interface BareControlPlane {
  /** An administrator's kubeconfig file. */
  kubeconfig: string;
  kubectl: string;
  plane: ControlPlane;
  stop(): Promise<void>;
}

/** One etcd and one API server, with no stand-ins. `plane.startControllerManager()` adds the controllers. */
export async function startBareControlPlane({ name, kubernetes, flags, env }: BareOptions): Promise<BareControlPlane> {
  const binaries = await kubernetesBinaries(kubernetes);
  const layout = new Layout(name);
  rmSync(layout.logs, { recursive: true, force: true });
  mkdirSync(layout.logs, { recursive: true });
  const directory = mkdtempSync(join(tmpdir(), 'site-recovery-'));
  const reaper = startReaper(directory);
  try {
    const [etcd, serving] = await Promise.all([
      startEtcd(binaries.etcd, directory, layout.log('etcd'), reaper),
      servingCertificate(),
    ]);
    const settings = { name, binaries, etcdUrl: etcd.url, serving, directory, logs: layout.logs, flags, env, reaper };
    const plane = await ControlPlane.create(settings);
    await plane.startApiServer();
    const stop = async (): Promise<void> => {
      await Promise.all([plane.stop(), etcd.process.kill()]);
      await reaper.finish();
    };
    return { kubeconfig: plane.kubeconfig('admin'), kubectl: binaries.kubectl, plane, stop };
  } catch (error) {
    await reaper.finish();
    throw error;
  }
}
