// `npm run test:pods`: runs the tests in namespaces of their own, then removes what namespaces do not contain.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runUnshared } from '../lab/unshare.ts';
import { recordLeftovers } from './node/leftovers.ts';
import { installTools } from './node/tools.ts';

if (process.getuid?.() !== 0) throw new Error('kubelet and containerd need root: run this with sudo');
// There is no network inside.
await installTools();

const disks = mkdtempSync(join(tmpdir(), 'site-recovery-disks-'));
const removeLeftovers = recordLeftovers(disks);
const init = join(import.meta.dirname, 'node', 'init.ts');
const exitCode = await runUnshared(init, ['--uts', '--ipc'], { PODS_DISKS: disks });

await removeLeftovers();
rmSync(disks, { recursive: true });
process.exitCode = exitCode;
