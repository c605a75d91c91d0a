import { readFileSync } from 'node:fs';
import type { MutantResult } from '@stryker-mutator/api/core';

const DECLARATION = /^(?:export )?(?:async )?(?:function|const) (\w+)/;

const brief = (code: string): string => code.replace(/\s+/g, ' ').trim();

/** By its function and its code, and not by its line, so that an edit elsewhere does not rename it. */
export function nameOf({ fileName, location: { start, end }, replacement = '' }: MutantResult): string {
  const lines = readFileSync(fileName, 'utf8').split('\n');
  const upToEnd = [...lines.slice(start.line - 1, end.line - 1), lines[end.line - 1]?.slice(0, end.column - 1)];
  const original = upToEnd.join('\n').slice(start.column - 1);
  const owner = lines.slice(0, start.line).findLast((line) => DECLARATION.test(line));
  const file = fileName.split('/src/').at(-1);
  return `${file} ${DECLARATION.exec(owner ?? '')?.[1]}: ${brief(original)} ⇒ ${brief(replacement)}`;
}
