import { X509Certificate } from 'node:crypto';
import { beforeAll, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { issueAuthority, issueLeaf, validFor, type KeyPair } from './issue.ts';
import {
  authoritiesIn,
  AUTHORITY_LIFETIME_MS,
  bundleOf,
  LEAF_LIFETIME_MS,
  nextCertificateStep,
  OVERLAP_MS,
  PUBLICATION_MS,
  RENEW_AUTHORITY_WITHIN_MS,
  RENEW_LEAF_WITHIN_MS,
  type CertificateFacts,
} from './policy.ts';

const NOW = Date.UTC(2030, 0, 1);
const dnsNames = ['hook.zone.svc'];

let ageing: KeyPair, fresh: KeyPair, oldLeaf: KeyPair, newLeaf: KeyPair;

beforeAll(async () => {
  [ageing, fresh] = await Promise.all([
    issueAuthority(validFor(RENEW_AUTHORITY_WITHIN_MS - 1000, NOW)),
    issueAuthority(validFor(AUTHORITY_LIFETIME_MS, NOW)),
  ]);
  const leafOf = (authority: KeyPair) => issueLeaf(authority, dnsNames, validFor(LEAF_LIFETIME_MS, NOW));
  [oldLeaf, newLeaf] = await Promise.all([leafOf(ageing), leafOf(fresh)]);
});

const healthy = (): CertificateFacts => ({
  authority: fresh,
  previous: '',
  since: NaN,
  isPublished: true,
  leaf: newLeaf,
  dnsNames,
});
const stepFor = (changes: Partial<CertificateFacts>, now = NOW) =>
  nextCertificateStep({ ...healthy(), ...changes }, now);

test('a good certificate is left alone until it nears expiry', () => {
  const due = NOW + LEAF_LIFETIME_MS - RENEW_LEAF_WITHIN_MS;
  expect(stepFor({}, due)).toEqual({ action: 'rest' });
  expect(stepFor({}, due + 1)).toEqual({ action: 'issueLeaf', because: 'NearsExpiry' });
});

test('a serial number is positive, as Go requires', () => {
  expect(new X509Certificate(newLeaf.cert).serialNumber).toMatch(/^01[0-9A-F]{32}$/);
});

describe('each fault is named', () => {
  test.each<[string, () => Partial<CertificateFacts>]>([
    ['Missing', () => ({ leaf: { cert: '', key: '' } })],
    ['Unparsable', () => ({ leaf: { ...newLeaf, cert: newLeaf.cert.slice(0, 200) } })],
    [
      'Unparsable',
      () => ({
        leaf: { ...newLeaf, cert: `${newLeaf.cert}-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n` },
      }),
    ],
    ['KeyMismatch', () => ({ leaf: { ...newLeaf, key: oldLeaf.key } })],
    ['NameMissing', () => ({ dnsNames: [...dnsNames, 'other.zone.svc'] })],
    ['UnknownIssuer', () => ({ leaf: oldLeaf })],
  ])('in a leaf: %s', (because, changes) => {
    expect(stepFor(changes())).toEqual({ action: 'issueLeaf', because });
  });

  test('in a CA', () => {
    const because = (authority: KeyPair, now = NOW) => stepFor({ authority }, now);
    expect([
      because({ ...fresh, key: '' }),
      because(newLeaf),
      because(ageing),
      because(fresh, NOW - 2 * 3_600_000),
    ]).toEqual(
      ['Unparsable', 'NotOurs', 'NearsExpiry', 'NotYetValid'].map((because) => ({
        action: 'createAuthority',
        because,
      })),
    );
  });
});

test('only CAs are kept from a damaged bundle, once each', () => {
  expect(authoritiesIn(`junk\n${fresh.cert}${newLeaf.cert}`, fresh.cert.replaceAll('\n', '\r\n'), ageing.cert)).toBe(
    fresh.cert + ageing.cert,
  );
});

test("through a CA change with crashes and lags, the API server always trusts the pod's leaf", () => {
  const moment = fc.record({ crashes: fc.boolean(), elapsedMs: fc.constantFrom(0, 1000, PUBLICATION_MS, OVERLAP_MS) });
  const toTheEnd = Array.from({ length: 9 }, () => ({ crashes: false, elapsedMs: OVERLAP_MS }));
  const property = fc.property(fc.array(moment, { maxLength: 12 }), (moments) => {
    let now = NOW;
    let facts = { ...healthy(), authority: ageing, leaf: oldLeaf };
    let published: string | undefined;
    const bundles = [{ at: -Infinity, value: ageing.cert }];
    const leaves = [{ at: -Infinity, value: ageing.cert }];
    /** Whatever a reader that lags by up to this long may see. */
    const visible = (history: typeof bundles, lagMs: number) =>
      history.slice(history.findLastIndex(({ at }) => at <= now - lagMs)).map(({ value }) => value);

    for (const { crashes, elapsedMs } of [...moments, ...toTheEnd]) {
      now += elapsedMs;
      if (crashes) published = undefined;
      const step = nextCertificateStep({ ...facts, isPublished: published === bundleOf(facts) }, now);
      if (step.action === 'createAuthority') facts = { ...facts, authority: fresh, previous: ageing.cert };
      if (step.action === 'publish') bundles.push({ at: now, value: (published = bundleOf(facts)) });
      if (step.action === 'enter') facts = { ...facts, stage: step.stage, since: now };
      if (step.action === 'retirePrevious') facts = { ...facts, previous: '', stage: undefined };
      if (step.action === 'issueLeaf') {
        facts = { ...facts, leaf: newLeaf };
        leaves.push({ at: now, value: fresh.cert });
      }
      for (const issuer of visible(leaves, OVERLAP_MS)) {
        for (const bundle of visible(bundles, PUBLICATION_MS)) expect(bundle).toContain(issuer);
      }
    }
    expect([bundles.at(-1)!.value, facts.leaf]).toEqual([fresh.cert, newLeaf]);
  });
  fc.assert(property, { seed: 1, numRuns: 12 });
});
