import { createReadStream, readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { CliError, EXIT } from '../cli/errors.ts';

export interface Source {
  file: string;
  text: string;
}

const MAX_FILE_MIB = 32;

const STANDARD_INPUT = '-';

function manifestsIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith('.') && name !== 'node_modules')
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return manifestsIn(path);
      return /\.(ya?ml|json)$/i.test(entry.name) ? [path] : [];
    });
}

function filesAt(path: string): string[] {
  if (path === STANDARD_INPUT || !statSync(path).isDirectory()) return [path];
  const files = manifestsIn(path);
  if (files.length > 0) return files;
  throw new CliError(`${path} has no .yaml, .yml or .json file`, 'Check the path after -f.', EXIT.couldNotRun);
}

async function read(path: string): Promise<Source> {
  const file = path === STANDARD_INPUT ? '<stdin>' : path;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (path === STANDARD_INPUT
    ? process.stdin
    : createReadStream(path)) as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_FILE_MIB * 2 ** 20) {
      throw new CliError(
        `${file} is larger than ${MAX_FILE_MIB} MiB`,
        'Split it into several files.',
        EXIT.couldNotRun,
      );
    }
  }
  // UTF-8, or what a byte-order mark says, as in kubectl.
  return { file, text: legacyHookDecode(Buffer.concat(chunks), 'utf-8') };
}

/** Each file once, however many of the paths lead to it. */
export async function readSources(paths: string[]): Promise<Source[]> {
  const sources: Source[] = [];
  try {
    for (const path of new Map(paths.flatMap(filesAt).map((file) => [resolve(file), file])).values()) {
      sources.push(await read(path));
    }
  } catch (error) {
    if (error instanceof CliError) throw error;
    throw new CliError(
      `cannot read the manifests: ${(error as Error).message}`,
      'Check the path after -f.',
      EXIT.couldNotRun,
    );
  }
  return sources;
}
