// `npm run test:kubevirt [-- FILE... [JEST OPTION...]]`: the VM scenarios, on KubeVirt's own virt-api and virt-controller.
import { kubevirtFolder } from '../lab/kubevirt/real/folder.ts';
import { runJest } from '../run-jest.ts';

const VM_SCENARIOS = ['kubevirt-contract', 'main-job', 'whole-vms', 'guards.*', 'drills.*', 'day-two', 'vm-.*'];
const ALL = ['e2e/kubevirt/', `e2e/scenarios/(${VM_SCENARIOS.join('|')})\\.test\\.ts$`];

const given = process.argv.slice(2);
const namesFiles = given[0] !== undefined && !given[0].startsWith('-');
const jest = ['--selectProjects', 'kubevirt', 'scenarios', '--runInBand', ...(namesFiles ? [] : ALL), ...given];
await runJest(kubevirtFolder, jest, { GOMAXPROCS: '1', ...process.env, LAB_SCENARIO_KUBEVIRT: 'real' });
