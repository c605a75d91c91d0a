import { parseProbe } from '../failover/drill.ts';
import { parseTimeout, parseVms } from './arguments.ts';

test('a VM is named with its namespace, and counts once', () => {
  expect(parseVms(['shop/db.1', 'shop/db.1'])).toEqual([{ namespace: 'shop', name: 'db.1' }]);
  for (const text of ['db', 'shop/', '/db', 'a/b/c', 'shop/..', 'Shop/db']) {
    expect(() => parseVms([text])).toThrow(`"${text}" does not name a VM`);
  }
});

test('a timeout needs a unit, and 0 means none', () => {
  expect(['1m30s', '0', undefined].map(parseTimeout)).toEqual([90_000, undefined, undefined]);
  for (const text of ['90', '-1s', '']) expect(() => parseTimeout(text)).toThrow('is not a duration');
});

test('a probe is written as a URL whose host is the VM', () => {
  expect(parseProbe('http://web:8080/up?a=b')).toEqual({
    type: 'http',
    vmName: 'web',
    port: 8080,
    endpoint: '/up?a=b',
  });
  expect(parseProbe('tcp://:22')).toEqual({ type: 'tcp', port: 22 });
  for (const text of ['db:5432', 'https://web:443', 'tcp://db'])
    expect(() => parseProbe(text)).toThrow('is not a probe');
});
