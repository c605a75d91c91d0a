// YAML as kubectl reads it: 1.2, with merge keys and some of 1.1's ways to spell a boolean or an integer.
import { parseAllDocuments, type Document, type ScalarTag } from 'yaml';

const spelling = (type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag => ({
  tag: `tag:yaml.org,2002:${type}`,
  default: true,
  test,
  resolve,
});

function integerOf(text: string): number {
  const digits = text.replace(/^[-+]|_/g, '').replace(/^0(?=[0-7]+$)/, '0o');
  return (text.startsWith('-') ? -1 : 1) * Number(digits);
}

const SPELLINGS = [
  spelling('bool', /^(?:y|Y|yes|Yes|YES|on|On|ON)$/, () => true),
  spelling('bool', /^(?:n|N|no|No|NO|off|Off|OFF)$/, () => false),
  spelling('int', /^[-+]?(?:\d[\d_]*|0b[01][01_]*|0x[\da-fA-F][\da-fA-F_]*)$/, integerOf),
];

/** Where each value starts, if the text is JSON objects one after another, as jq prints them. */
function jsonStreamStarts(text: string): number[] | undefined {
  const starts: number[] = [];
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|\S/g)) {
    if (depth === 0 && token !== '{') return undefined;
    if (depth === 0) starts.push(index);
    depth += Number(token === '{') - Number(token === '}');
  }
  return starts;
}

/** Each document, with the offset in the text that its own offsets count from. */
export function parseDocuments(text: string): { document: Document.Parsed; offset: number }[] {
  const starts = jsonStreamStarts(text) ?? [0];
  return starts.flatMap((offset, index) =>
    parseAllDocuments(text.slice(offset, starts[index + 1]), {
      schema: 'core',
      customTags: (tags) => [...SPELLINGS, ...tags],
      merge: true,
      // The library's own check takes time in the square of a mapping's size.
      uniqueKeys: false,
      prettyErrors: false,
      logLevel: 'error',
    }).map((document) => ({ document, offset })),
  );
}
