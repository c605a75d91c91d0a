import fc from 'fast-check';
import { formatDuration, parseDuration } from './duration.ts';

test.each([
  ['0', 0],
  ['1m30s', 90_000],
  ['1.5h', 5_400_000],
  ['.5s', 500],
  ['-2ms', -2],
  ['1000µs', 1],
])('the duration %s is %d ms', (text, milliseconds) => {
  expect(parseDuration(text)).toBe(milliseconds);
});

test.each(['', '10', '1d', '1m 30s', 's', '1e3s', '3000000h'])('Go refuses the duration %j', (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

test('a formatted duration reads back to within a tenth of a second', () => {
  const isClose = (milliseconds) => Math.abs(parseDuration(formatDuration(milliseconds)) - milliseconds) <= 50.001;
  fc.assert(fc.property(fc.nat(), isClose), { seed: 1 });
});
