import { stripVTControlCharacters, styleText } from 'node:util';

export type Style = 'red' | 'green' | 'yellow' | 'cyan' | 'bold' | 'dim';

/** Colours text on a terminal, unless NO_COLOR is set. */
export const paint = (style: Style, text: string): string =>
  process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb'
    ? styleText(style, text, { validateStream: false })
    : text;

/** Text from a cluster or a file may hold escape codes. Only colours, tabs and line ends get through. */
export const printable = (text: string): string =>
  // eslint-disable-next-line no-control-regex
  text.replace(/(?!\x1b\[\d{1,2}m|[\n\t])\p{Cc}/gu, '\uFFFD');

export const widthOf = (text: string): number => stripVTControlCharacters(text).length;

/** Columns as kubectl prints them. Cells may be painted. */
export function table(header: string[], rows: (string | number | undefined)[][]): string {
  const lines = [
    header.map((title) => title.toUpperCase()),
    ...rows.map((row) => row.map((cell) => String(cell ?? '-'))),
  ];
  const widths = header.map((_, column) =>
    lines.reduce((most, line) => Math.max(most, widthOf(line[column] ?? '')), 0),
  );
  const pad = (cell: string, column: number): string => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell));
  return lines.map((line) => line.map(pad).join('   ').trimEnd()).join('\n');
}

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? '' : 's'}`;
