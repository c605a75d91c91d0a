import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ScriptedServer, until } from '../client/scripted-server.fixture.ts';

const PROGRAM = `
  import { runProgram } from ${JSON.stringify(new URL('./run-program.ts', import.meta.url).href)};
  await runProgram('test', async (program) => {
    program.onShutdown(() => program.log.info('cleaned up'));
    await program.client.request('GET', '/version');
  });`;

let server: ScriptedServer;
let folder: string;

function launch() {
  const KUBECONFIG = join(folder, 'kubeconfig');
  writeFileSync(KUBECONFIG, server.kubeConfig().exportConfig());
  const env = { KUBECONFIG, POD_IP: '127.0.0.1', HEALTH_PORT: '0' };
  const child = spawn(process.execPath, ['--import=tsx', '--input-type=module', '--eval', PROGRAM], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  return { child, ended: once(child, 'close').then(([code]) => ({ code, output })) };
}

beforeEach(async () => {
  server = await new ScriptedServer().start();
  folder = mkdtempSync(join(tmpdir(), 'program-'));
});
afterEach(() => {
  server.stop();
  rmSync(folder, { recursive: true });
});

test('SIGTERM runs the shutdown hooks and exits 0, even during set-up', async () => {
  server.answer = () => {};
  const { child, ended } = launch();
  await until(() => server.calls.length).finally(() => child.kill('SIGTERM'));
  expect(await ended).toEqual({ code: 0, output: expect.stringContaining('cleaned up') });
});

test('a set-up that fails exits 1 and logs why', async () => {
  server.answer = ({ reply }) => reply(403, { message: 'not for you' });
  expect(await launch().ended).toEqual({ code: 1, output: expect.stringMatching(/"fatal".*not for you/) });
});
