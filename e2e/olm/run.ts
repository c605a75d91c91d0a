// `npm run test:olm`. OLM's programs listen on every address, so the tests get a network with only loopback.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { errorMessage } from '@site-recovery/kube';
import { findExecutable } from '../lab/binaries/cache.ts';
import { kubernetesBinaries } from '../lab/binaries/kubernetes.ts';
import { olmFolder } from '../lab/olm/programs.ts';
import { runUnshared } from '../lab/unshare.ts';

const TOOLS = { unshare: 'util-linux', ip: 'iproute2' };

async function prepare(): Promise<void> {
  olmFolder();
  for (const [tool, source] of Object.entries(TOOLS))
    if (!findExecutable(tool)) throw new Error(`${tool} is not on the PATH: install ${source}`);
  if (process.getuid?.() !== 0) throw new Error('A network namespace needs root: run this with sudo');
  // Nothing can be downloaded inside.
  await kubernetesBinaries();
}

await prepare().catch((error: unknown) => {
  console.error(errorMessage(error));
  process.exit(1);
});
const scratch = mkdtempSync(join(tmpdir(), 'olm-'));
process.exitCode = await runUnshared(join(import.meta.dirname, 'init.ts'), [], { TMPDIR: scratch });
rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
