// Usage: node bundle.js ENTRY OUTFILE [--split]. One file per program halves its start-up time and memory.
// With --split, what is imported lazily goes into chunks beside it, which are read only when needed.
import { readdirSync, rmSync } from 'node:fs';
import { join, parse } from 'node:path';
import { build } from 'esbuild';

const [entry, outfile, flag] = process.argv.slice(2);
const { dir, name, ext } = parse(outfile);
const splitting = flag === '--split';

const { metafile } = await build({
  metafile: splitting,
  entryPoints: { [name]: entry },
  outdir: dir,
  outExtension: { '.js': ext },
  splitting,
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  // Bundled CommonJS dependencies still call require().
  banner: {
    js: "import { createRequire as bundleRequire } from 'node:module'; const require = bundleRequire(import.meta.url);",
  },
  logLevel: 'warning',
});

// Only now, so that a build that fails leaves the last one whole.
if (splitting) {
  const chunks = readdirSync(join(dir, 'chunks')).map((file) => join(dir, 'chunks', file));
  for (const stale of chunks.filter((chunk) => !(chunk in metafile.outputs))) rmSync(stale);
}
