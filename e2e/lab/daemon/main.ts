// The lab's long-running process. launch.ts starts it as the leader of a new process group.
import { setTimeout as sleep } from 'node:timers/promises';
import { Lab } from '../lab.ts';
import { Layout } from '../layout.ts';
import { startReaper } from '../reaper.ts';
import { controlsOf, dump } from './controls.ts';
import { controlSocket, type DaemonMessage, type DaemonSettings } from './launch.ts';
import { serve } from './rpc.ts';

const LAST_DUMP_DEADLINE_MS = 10_000;

const settings = JSON.parse(process.argv[2] ?? '') as DaemonSettings;
const lab = new Lab(settings, new Layout(settings.name), (progress) => tell({ progress }));
let kept = false;
let ending = false;

function tell(message: DaemonMessage): void {
  console.log(new Date().toISOString(), JSON.stringify(message));
  if (process.connected) process.send?.(message, () => undefined);
}

async function end(): Promise<void> {
  if (ending) return;
  ending = true;
  await Promise.race([dump(lab, 'end').catch(console.error), sleep(LAST_DUMP_DEADLINE_MS)]);
  process.exit();
}

startReaper(settings.scratch).watchOwnGroup();
process.on('message', () => (kept = true));
process.on('disconnect', () => void (kept || end()));
for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => void end());
// One stand-in's mistake about one object should cost one scenario, and not every scenario of the file.
process.on('unhandledRejection', (error) => console.error(new Date().toISOString(), error));
if (!process.connected) process.exit();

try {
  await lab.start();
  await serve(controlSocket(settings.scratch), controlsOf(lab));
  tell({ ready: true });
} catch (error) {
  tell({ failure: (error as Error).message });
}
