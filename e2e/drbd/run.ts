// `npm run test:drbd [-- JEST OPTION...]`: the agent on the real kernel module.
import { guestModules } from '../lab/machines/real/drbd-modules.ts';
import { kernelModules } from '../lab/machines/real/packages.ts';
import { runJest } from '../run-jest.ts';

const args = ['--selectProjects=drbd', '--runInBand', ...process.argv.slice(2)];
await runJest(async () => guestModules(await kernelModules()), args, process.env);
