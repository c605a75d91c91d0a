import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

export const ENGINES = ['podman', 'buildah', 'docker'] as const;
export type Engine = (typeof ENGINES)[number];

function run(engine: Engine, args: string[], stdout: 'inherit' | 'pipe' = 'inherit'): string {
  const result = spawnSync(engine, args, { stdio: ['ignore', stdout, 'inherit'], encoding: 'utf8' });
  if (result.error)
    throw new Error(`cannot run ${engine} (${result.error.message}): install it, or name another with --engine`);
  if (result.status !== 0) throw new Error(`${engine} ${args.join(' ')} exited with ${result.status ?? result.signal}`);
  return result.stdout;
}

/** The context is the file's folder. The platform is the one that the CSV names, whatever the build runs on. */
export function build(engine: Engine, image: string, file: string, buildArguments: Record<string, string>): void {
  const flags = Object.entries(buildArguments).map(([name, value]) => `--build-arg=${name}=${value}`);
  run(engine, ['build', '--platform=linux/amd64', `--file=${file}`, `--tag=${image}`, ...flags, dirname(file)]);
}

function pushAndReport(engine: Engine, image: string): string {
  if (engine === 'docker') return run(engine, ['push', image], 'pipe');
  const folder = mkdtempSync(join(tmpdir(), 'digest-'));
  try {
    run(engine, ['push', `--digestfile=${join(folder, 'digest')}`, image]);
    return readFileSync(join(folder, 'digest'), 'utf8');
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Returns the digest that the registry knows the image by. */
export function push(engine: Engine, image: string): string {
  const digest = /sha256:[0-9a-f]{64}/.exec(pushAndReport(engine, image))?.[0];
  if (!digest) throw new Error(`${engine} pushed ${image}, but reported no digest`);
  return digest;
}
