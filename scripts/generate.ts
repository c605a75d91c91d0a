// Usage: npm run generate [-- --check]. Writes every generated file, or with --check fails if one is out of date.
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { apiReference } from './generators/api-reference.ts';
import { crds } from './generators/crds.ts';
import { findDrift, repair, type Generator } from './generators/generator.ts';
import { hostedManager } from './generators/hosted-manager.ts';
import { jsonSchemas } from './generators/json-schemas.ts';
import { monitoring } from './generators/monitoring.ts';
import { packaging } from './generators/packaging.ts';

const GENERATORS: Generator[] = [crds, jsonSchemas, apiReference, packaging, hostedManager, monitoring];

const root = fileURLToPath(new URL('..', import.meta.url));
const { check } = parseArgs({ options: { check: { type: 'boolean' } } }).values;

const drift = await findDrift(root, GENERATORS);
for (const { path, content } of drift) {
  if (check) console.error(`${path} is ${content === undefined ? 'no longer generated' : 'out of date'}`);
  else console.log(`${content === undefined ? 'removed' : 'wrote'} ${path}`);
}
if (!check) repair(root, drift);
else if (drift.length > 0) {
  console.error('Run `npm run generate`, and commit the result.');
  process.exitCode = 1;
}
