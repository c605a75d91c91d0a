// `npm run test:pods`: runs the tests in namespaces of their own, then removes what namespaces do not contain.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { recordLeftovers } from './node/leftovers.ts';
import { installTools } from './node/tools.ts';

const NAMESPACES = ['--net', '--mount', '--pid', '--uts', '--ipc', '--fork', '--kill-child', '--mount-proc'];

if (process.getuid?.() !== 0) throw new Error('kubelet and containerd need root: run this with sudo');
// There is no network inside.
await installTools();

const disks = mkdtempSync(join(tmpdir(), 'site-recovery-disks-'));
const removeLeftovers = recordLeftovers(disks);
const init = [process.execPath, ...process.execArgv, join(import.meta.dirname, 'node', 'init.ts')];
const unshare = spawn('unshare', [...NAMESPACES, ...init, ...process.argv.slice(2)], {
  stdio: 'inherit',
  env: { ...process.env, PODS_DISKS: disks },
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => unshare.kill('SIGKILL'));
const [exitCode] = (await once(unshare, 'exit')) as [number | null];

await removeLeftovers();
rmSync(disks, { recursive: true });
process.exitCode = exitCode ?? 1;
