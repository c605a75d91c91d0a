import { basename } from 'node:path/posix';
import type { Entry } from '../files.ts';
import { Exit, notModelled, type Command } from './command.ts';

type Test = (path: string, entry: Entry) => boolean;

const TYPE_LETTERS: Record<Entry['kind'], string> = {
  folder: 'd',
  text: 'f',
  image: 'f',
  link: 'l',
  device: 'b',
  drbd: 'b',
};

const glob = (pattern: string): RegExp =>
  new RegExp(
    `^${pattern
      .replace(/[.+^$(){}|\\]/g, '\\$&')
      .replaceAll('*', '.*')
      .replaceAll('?', '.')}$`,
  );

const TESTS: Record<string, (pattern: RegExp) => Test> = {
  '-name': (pattern) => (path) => pattern.test(basename(path)),
  '-path': (pattern) => (path) => pattern.test(path),
  '-lname': (pattern) => (_path, entry) => entry.kind === 'link' && pattern.test(entry.target),
  '-type': (pattern) => (_path, entry) => pattern.test(TYPE_LETTERS[entry.kind]),
};

/** Takes tests that must all hold, and prints paths. */
export const find: Command = ({ files }, args, print) => {
  const words = args.filter((word) => !['-print', '-ignore_readdir_race'].includes(word));
  const roots = words.splice(
    0,
    [...words, '-'].findIndex((word) => word.startsWith('-')),
  );
  const depths = { '-mindepth': 0, '-maxdepth': Infinity };
  const tests: Test[] = [];
  while (words.length > 0) {
    const [word = '', value = ''] = words.splice(0, 2);
    const test = TESTS[word];
    if (word === '-mindepth' || word === '-maxdepth') depths[word] = Number(value);
    else if (test) tests.push(test(glob(value)));
    else throw notModelled(`find ${word}`);
  }

  const visit = (path: string, entry: Entry, depth: number): void => {
    if (depth >= depths['-mindepth'] && tests.every((test) => test(path, entry))) print(path);
    if (entry.kind !== 'folder' || depth >= depths['-maxdepth']) return;
    for (const [name, child] of entry.children) visit(`${path}/${name}`, child, depth + 1);
  };
  for (const root of roots) {
    const entry = files.peek(root);
    if (entry) visit(root, entry, 0);
  }
  // A search of /proc on a real node meets processes that have just ended, and fails after printing its matches.
  const missing = roots.includes('/proc') ? '/proc/999' : roots.find((root) => !files.peek(root));
  if (missing) throw new Exit(1, `find: '${missing}': No such file or directory`);
};
