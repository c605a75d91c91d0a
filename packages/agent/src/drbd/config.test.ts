// e2e/drbd has the real drbdadm parse these configurations.
import { expect, test } from '@jest/globals';
import { renderConfig, sharedSecret, syncRateOption, type ResourceConfig } from './config.ts';

const config: ResourceConfig = {
  major: 9,
  name: 'r0',
  site: 'cluster2',
  hostname: 'node-1.example',
  secret: 'abc',
  own: { address: '192.0.2.1', port: 7000 },
  peer: { address: '2001:db8::1', port: 7001 },
  fenced: true,
  maxSyncRate: undefined,
  volumes: [{ number: 0, minor: 5, sizeBytes: 1 << 20, dataPath: '/dev/a', metadataPath: '/dev/b' }],
};

test('fencing is a disk option on 8.4, and a net option on 9, where auto-promote is off', () => {
  expect(renderConfig({ ...config, major: 8 })).toMatch(/disk {[^}]*fencing resource-and-stonith;/);
  expect(renderConfig({ ...config, major: 8 })).not.toMatch(/node-id|auto-promote/);
  expect(renderConfig(config)).toMatch(/auto-promote no;[^]*net {[^}]*fencing resource-and-stonith;/);
});

test('the size is pinned in sectors, and an IPv6 address is bracketed', () => {
  expect(renderConfig(config)).toContain('size 2048s;');
  expect(renderConfig(config)).toContain('address ipv6 [2001:db8::1]:7001;');
});

test.each([
  { hostname: 'a" { handlers { fence-peer "x' },
  { peer: { address: '192.0.2.2:1; } handlers {', port: 1 } },
  { peer: { address: 'fe80::1%a', port: 1 } },
])('text that could be read as configuration is refused: %j', (change) => {
  expect(() => renderConfig({ ...config, ...change })).toThrow(/cannot go into|not an IP address/);
});

test('a sync rate is kept within what DRBD accepts', () => {
  expect([1, 50 << 20, 2 ** 50, undefined].map((rate) => syncRateOption(rate))).toEqual([
    '250k',
    '51200k',
    '4194304k',
    '4194304k',
  ]);
});

test('each VM and each zone has a secret of its own', () => {
  const secrets = [sharedSecret('key', 'a'), sharedSecret('key', 'b'), sharedSecret('other', 'a')];
  expect(new Set(secrets).size).toBe(3);
  expect(secrets[0]).toMatch(/^[0-9a-f]{32,63}$/);
});
