import { describeContract } from './contract.ts';

describeContract('model');
