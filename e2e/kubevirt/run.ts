// `npm run test:kubevirt [-- FILE... [JEST OPTION...]]`: the VM scenarios, on KubeVirt's own virt-api and virt-controller.
import { spawnSync } from 'node:child_process';
import { errorMessage } from '@site-recovery/kube';
import { kubevirtFolder } from '../lab/kubevirt/real/folder.ts';
import { CHECKOUT } from '../lab/layout.ts';

const VM_SCENARIOS = ['kubevirt-contract', 'main-job', 'whole-vms', 'guards.*', 'drills.*', 'day-two', 'vm-.*'];
const ALL = ['e2e/kubevirt/', `e2e/scenarios/(${VM_SCENARIOS.join('|')})\\.test\\.ts$`];

try {
  kubevirtFolder();
} catch (error) {
  console.error(errorMessage(error));
  process.exit(1);
}

const given = process.argv.slice(2);
const namesFiles = given[0] !== undefined && !given[0].startsWith('-');
const jest = ['--selectProjects', 'kubevirt', 'scenarios', '--runInBand', ...(namesFiles ? [] : ALL), ...given];
const { status } = spawnSync('npm', ['run', '-s', 'jest', '--', ...jest], {
  cwd: CHECKOUT,
  stdio: 'inherit',
  env: { GOMAXPROCS: '1', ...process.env, LAB_SCENARIO_KUBEVIRT: 'real' },
});
process.exitCode = status ?? 1;
