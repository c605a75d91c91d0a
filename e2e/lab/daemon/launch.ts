import { spawn } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { kubernetesBinaries, type Binaries } from '../binaries/kubernetes.ts';
import { tail } from '../child.ts';
import type { LabControls } from '../controls.ts';
import { kubevirtFolder } from '../kubevirt/real/folder.ts';
import { labBundle, type Layout } from '../layout.ts';
import type { LabOptions } from '../options.ts';
import { buildRelease } from '../release.ts';
import { waitFor } from '../wait-for.ts';
import { groupMembers, startTimeOf } from './process-table.ts';
import { withRemote } from './rpc.ts';

/** The daemon's one argument. */
export interface DaemonSettings {
  name?: string;
  options: LabOptions;
  binaries: Binaries;
  /** For etcd's data, keys and sockets. It is outside the checkout, since a socket's path has to be short. */
  scratch: string;
}

export type DaemonMessage = { progress: string } | { ready: true } | { failure: string };

/** The daemon leads a process group, which holds everything that it starts. */
export interface LabRecord {
  pid: number;
  /** Tells the daemon from a later process that was given its PID. */
  startTime: string | undefined;
  scratch: string;
}

export interface LaunchedLab {
  /** Lets the lab outlive this process. Until then, the lab ends when this process does, however it ends. */
  keep(): Promise<void>;
}

export function controlSocket(scratch: string): string {
  return join(scratch, 'control.sock');
}

export async function launchLab(
  layout: Layout,
  options: LabOptions,
  onProgress?: (step: string) => void,
): Promise<LaunchedLab> {
  if (runningLab(layout)) throw new Error('A lab is already up. End it with: npm run lab -- down');
  if (options.kubevirt === 'real') kubevirtFolder();
  if (options.release !== undefined) onProgress?.(`Building ${options.release}, unless it is in the cache`);
  const release = options.release === undefined ? undefined : await buildRelease(options.release);
  const binaries = await kubernetesBinaries(options.kubernetes);
  rmSync(layout.logs, { recursive: true, force: true });
  for (const folder of [layout.directory, layout.logs]) mkdirSync(folder, { recursive: true });

  const scratch = mkdtempSync(join(tmpdir(), 'site-recovery-'));
  const settings: DaemonSettings = { name: layout.name, options: { ...options, release }, binaries, scratch };
  const log = openSync(layout.log('lab'), 'a');
  const daemon = spawn(process.execPath, [labBundle('daemon'), JSON.stringify(settings)], {
    detached: true,
    stdio: ['ignore', log, log, 'ipc'],
  });
  closeSync(log);
  const pid = daemon.pid ?? 0;
  writeFileSync(layout.record, JSON.stringify({ pid, startTime: startTimeOf(pid), scratch } satisfies LabRecord));

  try {
    await new Promise<void>((resolve, reject) => {
      daemon.on('message', (message: DaemonMessage) => {
        if ('progress' in message) onProgress?.(message.progress);
        else if ('ready' in message) resolve();
        else reject(new Error(message.failure));
      });
      daemon.on('error', reject).on('exit', () => reject(new Error(tail(layout.log('lab')))));
    });
  } catch (error) {
    await endLab(layout);
    throw new Error(`The lab did not come up; its logs are in ${layout.logs}\n${(error as Error).message}`);
  }
  return {
    async keep(): Promise<void> {
      await new Promise((resolve) => daemon.send('keep', resolve));
      daemon.disconnect();
      daemon.unref();
    },
  };
}

function readRecord(layout: Layout): LabRecord | undefined {
  return existsSync(layout.record) ? (JSON.parse(readFileSync(layout.record, 'utf8')) as LabRecord) : undefined;
}

export function runningLab(layout: Layout): LabRecord | undefined {
  const record = readRecord(layout);
  return record?.startTime && startTimeOf(record.pid) === record.startTime ? record : undefined;
}

/** Gives `local` the controls of the lab in `layout`. */
export function withControls<Local extends object>(layout: Layout, local: Local): Local & LabControls {
  return withRemote<LabControls, Local>(() => {
    const record = runningLab(layout);
    if (!record) throw new Error('No lab is up. Start one with: npm run lab -- up');
    return controlSocket(record.scratch);
  }, local);
}

/** Resolves, once every process of the lab is gone, to whether it was up. The logs stay. */
export async function endLab(layout: Layout): Promise<boolean> {
  const record = runningLab(layout);
  if (record) {
    const isGone = (): boolean => groupMembers(record.pid).length === 0;
    process.kill(record.pid, 'SIGTERM');
    await waitFor('the lab to end', isGone, { timeoutMs: 20_000, intervalMs: 50 }).catch(() => {
      process.kill(-record.pid, 'SIGKILL');
      return waitFor("the lab's processes to die", isGone);
    });
    rmSync(record.scratch, { recursive: true, force: true, maxRetries: 5 });
  }
  rmSync(layout.record, { force: true });
  return record !== undefined;
}
