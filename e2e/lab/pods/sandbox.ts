import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { keyOf, type Container, type Pod, type Volume } from '@site-recovery/kube';
import type { ClusterView } from '../cluster-view.ts';
import { writePrivateFile } from '../control-plane/credentials.ts';

type Contents = Record<string, string>;
type EnvVar = NonNullable<Container['env']>[number];

/** Stands in for a container's file system and environment: a folder that holds what the pod mounts. */
export class Sandbox {
  /** The lab's path for each path in the container. */
  private readonly paths = new Map<string, string>();

  constructor(
    private readonly view: ClusterView,
    private readonly pod: Pod,
    private readonly container: Container,
    readonly directory: string,
  ) {
    for (const { name, mountPath, subPath = '' } of container.volumeMounts ?? []) {
      const volume = this.volumes.find((candidate) => candidate.name === name);
      if (volume?.secret || volume?.configMap || volume?.emptyDir || volume?.persistentVolumeClaim)
        this.paths.set(mountPath, join(directory, name, subPath));
    }
    for (const { name, devicePath } of container.volumeDevices ?? []) this.paths.set(devicePath, join(directory, name));
    this.paths.set(container.terminationMessagePath ?? '/dev/termination-log', this.terminationLog);
  }

  /** Throws while a Secret or ConfigMap is missing. A claim holds no files, so it is an empty folder or device. */
  mount(): void {
    mkdirSync(this.directory, { recursive: true });
    for (const volume of this.volumes) {
      const path = join(this.directory, volume.name);
      if (this.container.volumeDevices?.some(({ name }) => name === volume.name)) writePrivateFile(path, '');
      else if (volume.emptyDir || volume.persistentVolumeClaim) mkdirSync(path, { recursive: true });
      else this.project(volume);
    }
  }

  /** Returns a call that writes the Secret as it is now, so that the caller can let it lag. */
  refresherFor(secretKey: string): (() => void) | undefined {
    const volume = this.volumes.find(({ secret }) => secret && this.keyOf(secret.secretName) === secretKey);
    const files = volume && this.secret(volume.secret?.secretName);
    return files && (() => existsSync(this.directory) && this.write(volume, files));
  }

  relocate(text: string): string {
    for (const [inside, outside] of this.paths) {
      const at = text.startsWith('-') ? text.indexOf('=') + 1 : 0;
      const rest = text.slice(at + inside.length);
      if (text.startsWith(inside, at) && /^(\/|$)/.test(rest)) return text.slice(0, at) + outside + rest;
    }
    return text;
  }

  /** The container's command and environment, with references to variables expanded. */
  invocation(addresses: { podIP: string; hostIP: string }): { command: string[]; env: Contents } {
    const env: Contents = {};
    const expand = (text: string): string =>
      text.replace(/\$\$|\$\((\w+)\)/g, (whole, name?: string) => (name ? (env[name] ?? whole) : '$'));
    for (const variable of this.container.env ?? []) {
      const value = variable.valueFrom ? this.valueFrom(variable.valueFrom, addresses) : expand(variable.value ?? '');
      if (value !== undefined) env[variable.name] = value;
    }
    return { command: [...(this.container.command ?? []), ...(this.container.args ?? [])].map(expand), env };
  }

  takeTerminationMessage(): string | undefined {
    if (!existsSync(this.terminationLog)) return undefined;
    const message = readFileSync(this.terminationLog, 'utf8').slice(-4096);
    rmSync(this.terminationLog);
    return message;
  }

  remove(): void {
    rmSync(this.directory, { recursive: true, force: true });
  }

  private get volumes(): Volume[] {
    return this.pod.spec?.volumes ?? [];
  }

  private get terminationLog(): string {
    return join(this.directory, '.termination-log');
  }

  private keyOf(name = ''): string {
    return keyOf({ namespace: this.pod.metadata.namespace, name });
  }

  private secret(name: string | undefined): Contents | undefined {
    const secret = this.view.secrets.get(this.keyOf(name));
    const entries = Object.entries(secret?.data ?? {});
    return secret && Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
  }

  private configMap(name: string | undefined): Contents | undefined {
    const configMap = this.view.configMaps.get(this.keyOf(name));
    return configMap && (configMap.data ?? {});
  }

  private valueFrom(source: NonNullable<EnvVar['valueFrom']>, status: object): string | undefined {
    const { fieldRef, secretKeyRef, configMapKeyRef } = source;
    if (fieldRef) {
      const [part = '', field = ''] = fieldRef.fieldPath.split('.');
      return ({ ...this.pod, status } as unknown as Record<string, Contents>)[part]?.[field];
    }
    const reference = secretKeyRef ?? configMapKeyRef;
    if (!reference) return undefined;
    const value = (secretKeyRef ? this.secret(reference.name) : this.configMap(reference.name))?.[reference.key];
    if (value === undefined && !reference.optional) throw new Error(`no key ${reference.key} in ${reference.name}`);
    return value;
  }

  private project(volume: Volume): void {
    const { secret, configMap } = volume;
    if (!secret && !configMap) return;
    const files = secret ? this.secret(secret.secretName) : this.configMap(configMap?.name);
    if (!files && !(secret ?? configMap)?.optional) {
      throw new Error(secret ? `secret "${secret.secretName}" not found` : `configmap "${configMap?.name}" not found`);
    }
    this.write(volume, files ?? {});
  }

  /** As kubelet does it: the files are links through `..data`, which is swapped for a new folder in one step. */
  private write({ name, secret, configMap }: Volume, files: Contents): void {
    const folder = join(this.directory, name);
    mkdirSync(folder, { recursive: true });
    const version = mkdtempSync(join(folder, '..version-'));
    const items = (secret ?? configMap)?.items ?? Object.keys(files).map((key) => ({ key, path: key }));
    for (const { key, path } of items) writePrivateFile(join(version, path), files[key] ?? '');
    symlinkSync(basename(version), join(folder, '..data_tmp'));
    renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
    for (const { path } of items) {
      const [top = ''] = path.split('/');
      if (!existsSync(join(folder, top))) symlinkSync(join('..data', top), join(folder, top));
    }
  }
}
