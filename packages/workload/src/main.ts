import { runProgram } from '@site-recovery/kube';
import { createContext } from './context.ts';
import { startGuards } from './guards/index.ts';
import { AWAIT_RELEASE, awaitRelease } from './placement/await-release.ts';
import { startPlacement } from './placement/index.ts';

const [command, device = ''] = process.argv.slice(2);

if (command === AWAIT_RELEASE) {
  await awaitRelease(device);
} else {
  await runProgram('workload', async (program) => {
    const context = await createContext(program);
    await startGuards(context);
    await program.lead('site-recovery-workload');
    await startPlacement(context);
  });
}
