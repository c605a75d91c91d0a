import fc from 'fast-check';
import { derivedName, labelValue, vmId, webhookName, webhookPath } from './names.ts';

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

test('a derived name is a DNS label, whatever its parts', () => {
  const parts = fc.array(fc.string({ maxLength: 300, unit: 'binary' }), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(parts, (some) => DNS_LABEL.test(derivedName(...some))),
    { seed: 1 },
  );
});

test('parts that read the same once joined or shortened still give distinct names', () => {
  expect(derivedName('a-b', 'c')).not.toBe(derivedName('a', 'b-c'));
  expect(derivedName('x'.repeat(100), 'one')).not.toBe(derivedName('x'.repeat(100), 'two'));
});

// Both are stored on users' clusters, so they can never change.
test('the names that are derived from a VM stay as released', () => {
  expect(vmId({ namespace: 'shop', name: 'db' })).toBe('ad9c1afeaa0fadad5e46');
  expect(derivedName('db', 'root', 'drbd')).toBe('db-root-drbd-7992d28e7d');
});

test('a name is its own label value wherever it fits', () => {
  expect(labelValue('worker-1.example.com')).toBe('worker-1.example.com');
  expect(labelValue('w'.repeat(64))).toMatch(DNS_LABEL);
});

test('webhooks have the paths and names of the contract', () => {
  expect(webhookPath('validate', 'ProtectionRequest')).toBe(
    '/validate-siterecovery-trilio-io-v1alpha1-protectionrequest',
  );
  expect(webhookName('mutate', 'RPOEvent')).toBe('mrpoevent-v1alpha1.siterecovery.trilio.io');
});
