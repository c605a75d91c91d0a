import { formatBytes, parseQuantity } from './quantity.ts';

test.each([
  ['128Mi', 134_217_728],
  ['0.125Gi', 134_217_728],
  ['+131072Ki', 134_217_728],
  ['.5G', 5e8],
  ['1e3', 1000],
  ['1E3', 1000],
  ['1E', 1e18],
  ['1500m', 1.5],
  [4096, 4096],
])('the quantity %s is %d', (text, value) => {
  expect(parseQuantity(text)).toBe(value);
});

test.each(['', 'Mi', '128MB', '128mi', '128 Mi', '1K', '1e', '0x10'])('%j is no quantity', (text) => {
  expect(parseQuantity(text)).toBeUndefined();
});

test('bytes are shown in the largest unit that fits', () => {
  expect([0, 1023, 1536, 5 * 2 ** 40].map(formatBytes)).toEqual(['0 B', '1023 B', '1.5 KiB', '5 TiB']);
});
