// The first process in the namespaces that run.ts makes.
import { execFileSync, spawnSync } from 'node:child_process';

execFileSync('ip', ['link', 'set', 'lo', 'up']);
const jest = ['run', '-s', 'jest', '--', '--selectProjects=olm', '--runInBand', '--verbose', ...process.argv.slice(2)];
process.exitCode = spawnSync('npm', jest, { stdio: 'inherit', env: { ...process.env, GOMAXPROCS: '1' } }).status ?? 1;
