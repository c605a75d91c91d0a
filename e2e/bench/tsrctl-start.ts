// Usage: npm run bench:tsrctl. Times `tsrctl --help` against bare node, in turns, and fails if it misses its target.
import { execFileSync } from 'node:child_process';
import { programBundle } from '../lab/layout.ts';

const ROUNDS = 41;
const TARGET_RATIO = 3;

function time(...args: string[]): number {
  const began = performance.now();
  execFileSync(process.execPath, args);
  return performance.now() - began;
}

const rounds = Array.from({ length: ROUNDS }, () => ({
  node: time('-e', ''),
  help: time(programBundle('tsrctl'), '--help'),
}));
const median = (of: 'node' | 'help'): number =>
  rounds.map((round) => round[of]).sort((a, b) => a - b)[(ROUNDS - 1) / 2] ?? NaN;

const ratio = median('help') / median('node');
console.log(
  `node ${median('node').toFixed(0)} ms, tsrctl --help ${median('help').toFixed(0)} ms: ${ratio.toFixed(2)} times (target: under ${TARGET_RATIO})`,
);
if (ratio >= TARGET_RATIO) process.exitCode = 1;
