// The first process in the namespaces that run.ts makes. It turns them into a node, and runs the tests there.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { NODE_IP, NODE_NAME } from './addresses.ts';
import { FRONTEND_LINKS } from './leftovers.ts';

const PRIVATE_FOLDERS = ['/run', '/var/lib', '/var/log', FRONTEND_LINKS];
const SCRATCH = '/run/scratch';

// Kubelet rewrites these, and no namespace covers them.
const MACHINE_WIDE_SYSCTLS = [
  'vm/overcommit_memory',
  'vm/panic_on_oom',
  'kernel/panic',
  'kernel/panic_on_oops',
  'kernel/keys/root_maxkeys',
  'kernel/keys/root_maxbytes',
].map((name) => join('/proc/sys', name));

function run(program: string, ...args: string[]): void {
  execFileSync(program, args, { stdio: 'inherit' });
}

function hideTheMachine(): void {
  for (const folder of PRIVATE_FOLDERS) run('mount', '--mkdir', '-t', 'tmpfs', '-o', 'mode=755', 'tmpfs', folder);
  mkdirSync(SCRATCH);
  for (const sysctl of MACHINE_WIDE_SYSCTLS) {
    const copy = join(SCRATCH, basename(sysctl));
    writeFileSync(copy, readFileSync(sysctl));
    run('mount', '--bind', copy, sysctl);
  }
  // Shared with the containers only: unshare has already cut these mounts off from the machine's.
  run('mount', '--make-rshared', '/');
  writeFileSync('/proc/sys/kernel/hostname', NODE_NAME);
}

function createNetwork(): void {
  run('ip', 'link', 'set', 'lo', 'up');
  run('ip', 'link', 'add', 'uplink', 'up', 'type', 'bridge');
  run('ip', 'address', 'add', `${NODE_IP}/24`, 'dev', 'uplink');
  // It leads nowhere, but a packet to a ClusterIP needs some route before kube-proxy's rules see it.
  run('ip', 'route', 'add', 'default', 'dev', 'uplink');
}

if (process.pid !== 1) throw new Error('This mounts over system folders. Start it with: npm run test:pods');
hideTheMachine();
createNetwork();
const jest = ['run', '-s', 'jest', '--', '--selectProjects=pods', '--runInBand', '--forceExit'];
const env = { ...process.env, TMPDIR: SCRATCH };
process.exitCode = spawnSync('npm', [...jest, ...process.argv.slice(2)], { stdio: 'inherit', env }).status ?? 1;
