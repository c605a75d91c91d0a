import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { output } from '../commands.ts';
import { installOnce } from './cache.ts';

export interface Release {
  url: string;
  algorithm: 'sha256' | 'sha512';
  checksum: string;
  /** The folder inside the archive that holds the programs. */
  folder: string;
  programs: readonly string[];
}

/** Unpacks a release's programs into the cache, only if the archive has the pinned checksum. Resolves to their folder. */
export async function downloadRelease(release: Release, cache: string): Promise<string> {
  const target = join(cache, 'releases', release.checksum.slice(0, 16));
  await installOnce(target, async (draft) => {
    await mkdir(draft);
    const archive = join(draft, 'release.tar.gz');
    const actual = await download(release, archive).catch((cause: Error) => {
      throw new Error(`Could not download ${release.url}: ${cause.message}`, { cause });
    });
    if (actual !== release.checksum) {
      throw new Error(`${release.url} has the ${release.algorithm} checksum ${actual}, not ${release.checksum}`);
    }
    const members = release.programs.map((program) => `${release.folder}/${program}`);
    const depth = release.folder.split('/').length;
    await output('tar', ['-xzf', archive, '-C', draft, `--strip-components=${depth}`, ...members]);
    await rm(archive);
  });
  return target;
}

async function download({ url, algorithm }: Release, file: string): Promise<string> {
  const response = await fetch(url);
  if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
  const hash = createHash(algorithm);
  async function* hashed(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashed(response.body), createWriteStream(file));
  return hash.digest('hex');
}
