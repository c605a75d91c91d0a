import { describe } from '@jest/globals';
import { describeContract } from './contract.ts';

describe('the model of DRBD 9', () => describeContract('model'));
describe('the model of DRBD 8.4', () => describeContract('model-8.4'));
