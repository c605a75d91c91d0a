import { Progress } from './progress.ts';
import { printable, table } from './text.ts';

function progressOn(screen: { isTTY: boolean; columns?: number; rows?: number }) {
  const written: string[] = [];
  return { written, progress: new Progress({ columns: 80, rows: 24, ...screen, write: (text) => written.push(text) }) };
}

const row = (key: string, text: string, detail?: string) => ({ key, text, detail });

beforeAll(() => void (process.env.TERM = 'xterm'));

test('in a pipe, a row gets a plain line only when its text changes', () => {
  const { written, progress } = progressOn({ isTTY: false });
  progress.update([row('a', 'a Syncing', '9s left'), row('b', 'b Pending')]);
  progress.update([row('a', 'a Syncing', '8s left'), row('b', 'b Syncing')]);
  progress.done();
  expect(written).toEqual(['a Syncing  9s left\n', 'b Pending\n', 'b Syncing\n']);
});

test('on a terminal, rows are redrawn within the screen, and left in full at the end', () => {
  const { written, progress } = progressOn({ isTTY: true, columns: 15, rows: 3 });
  progress.update([row('a', 'a line that would wrap'), row('b', 'b'), row('c', 'c')]);
  progress.done();
  expect(written).toEqual(['a line that w…\n… and 2 more\n', '\x1b[2A\x1b[0Ja line that would wrap\nb\nc\n']);
});

test("a cluster's text cannot move the cursor or retitle the window", () => {
  expect(printable('\x1b[2J\x1b]0;title\x07\r\x1b[31mred\n')).toBe('�[2J�]0;title��\x1b[31mred\n');
});

test('columns line up around painted cells', () => {
  expect(
    table(
      ['vm', 'sync'],
      [
        ['\x1b[32mdatabase\x1b[39m', 7],
        ['web', undefined],
      ],
    ),
  ).toBe('VM         SYNC\n\x1b[32mdatabase\x1b[39m   7\nweb        -');
});
