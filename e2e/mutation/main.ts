// `npm run test:mutation`: every mutant of arbitration must fail a unit test, or be listed as harmless.
import { readFileSync } from 'node:fs';
import { Stryker } from '@stryker-mutator/core';
import { parse } from 'yaml';
import { nameOf } from './mutant-name.ts';

const reasons = parse(readFileSync(new URL('harmless.yaml', import.meta.url), 'utf8')) as Record<string, string[]>;
const harmless = new Set(Object.values(reasons).flat());
const mutants = await new Stryker({ configFile: 'e2e/mutation/stryker.config.js' }).runMutationTest();
const tried = mutants.filter(({ status }) => status !== 'Ignored');
const survivors = tried.filter(({ status }) => status !== 'Killed');
const names = new Set(survivors.map(nameOf));
const faults = [
  ...[...names].filter((name) => !harmless.has(name)).map((name) => `Survived: ${name}`),
  ...[...harmless].filter((name) => !names.has(name)).map((name) => `Listed, but did not survive: ${name}`),
];
for (const fault of faults.sort()) console.log(fault);
console.log(`${tried.length} mutants, of which ${survivors.length} survived. ${faults.length} need attention.`);
process.exitCode = faults.length > 0 || tried.length === 0 ? 1 : 0;
