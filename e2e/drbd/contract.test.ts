import { describeContract } from '../lab/machines/contract/contract.ts';

describeContract('real');
