// Decides the next step for one serving certificate. Each step is a single write, so a crash loses nothing.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { AUTHORITY_NAME_PREFIX, type KeyPair } from './issue.ts';

const DAY_MS = 86_400_000;
export const AUTHORITY_LIFETIME_MS = 3650 * DAY_MS;
export const LEAF_LIFETIME_MS = 90 * DAY_MS;
export const RENEW_AUTHORITY_WITHIN_MS = 365 * DAY_MS;
export const RENEW_LEAF_WITHIN_MS = 30 * DAY_MS;
/** For every API server to see a changed registration. */
export const PUBLICATION_MS = 10_000;
/** For the kubelet to bring a changed Secret to the pod, even on a node that was cut off for a while. */
export const OVERLAP_MS = DAY_MS;

const SERVER_AUTHENTICATION = '1.3.6.1.5.5.7.3.1';
const MOST_PREVIOUS_AUTHORITIES = 4;

/** How far a change of CA has come: both CAs are registered, and then the leaf is the new one's. */
export type Stage = 'published' | 'switched';

export interface CertificateFacts {
  authority: KeyPair;
  /** PEM: earlier CAs, whose leaf a pod may still serve. */
  previous: string;
  stage?: string;
  /** When the stage began, in milliseconds. */
  since: number;
  /** Whether the registrations hold `bundleOf` these facts. */
  isPublished: boolean;
  leaf: KeyPair;
  dnsNames: string[];
}

export type CertificateStep =
  | { action: 'createAuthority' | 'issueLeaf'; because: string }
  | { action: 'enter'; stage: Stage }
  | { action: 'publish' | 'retirePrevious' | 'rest' };

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const certificatesIn = (pem: string): X509Certificate[] =>
  (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap(
    (block) => attempt(() => new X509Certificate(block)) ?? [],
  );

export const expiryOf = ({ cert }: KeyPair): number => Date.parse(new X509Certificate(cert).validTo);

/** The first few distinct CAs among these, as PEM. */
export function authoritiesIn(...pems: string[]): string {
  const authorities = pems.flatMap(certificatesIn).filter(({ ca }) => ca);
  return [...new Set(authorities.map(String))].slice(0, MOST_PREVIOUS_AUTHORITIES).join('');
}

export const bundleOf = ({ authority, previous }: CertificateFacts): string =>
  certificatesIn(authority.cert).join('') + authoritiesIn(previous);

const isSignedBy = (leaf: X509Certificate, authorities: string, now: number): boolean =>
  certificatesIn(authorities).some(
    (issuer) => Date.parse(issuer.validTo) > now && leaf.checkIssued(issuer) && leaf.verify(issuer.publicKey),
  );

function pairFault(pair: KeyPair, now: number): string | undefined {
  if (!pair.cert && !pair.key) return 'Missing';
  const certificate = attempt(() => new X509Certificate(pair.cert));
  const key = attempt(() => createPrivateKey(pair.key));
  if (!certificate || !key) return 'Unparsable';
  if (!certificate.checkPrivateKey(key)) return 'KeyMismatch';
  if (!attempt(() => createSecureContext(pair))) return 'Unparsable';
  if (Date.parse(certificate.validFrom) > now) return 'NotYetValid';
  return expiryOf(pair) <= now ? 'Expired' : undefined;
}

function authorityFault({ authority }: CertificateFacts, now: number): string | undefined {
  const fault = pairFault(authority, now);
  if (fault) return fault;
  const { ca, subject, publicKey } = new X509Certificate(authority.cert);
  if (!ca || publicKey.asymmetricKeyType !== 'rsa' || !subject?.startsWith(`CN=${AUTHORITY_NAME_PREFIX}`))
    return 'NotOurs';
  return expiryOf(authority) - now < RENEW_AUTHORITY_WITHIN_MS ? 'NearsExpiry' : undefined;
}

/** Why an API server would refuse the leaf now. */
function leafFault(facts: CertificateFacts, now: number): string | undefined {
  const fault = pairFault(facts.leaf, now);
  if (fault) return fault;
  const leaf = new X509Certificate(facts.leaf.cert);
  if (!facts.dnsNames.every((name) => leaf.checkHost(name, { subject: 'never' }))) return 'NameMissing';
  if (!leaf.keyUsage?.includes(SERVER_AUTHENTICATION)) return 'NotForServers';
  return isSignedBy(leaf, bundleOf(facts), now) ? undefined : 'UnknownIssuer';
}

/** Enters the stage, stays in it for a time, and then takes the step. */
function after(
  stage: Stage,
  waitMs: number,
  step: CertificateStep,
  facts: CertificateFacts,
  now: number,
): CertificateStep {
  if (facts.stage !== stage || !(facts.since <= now)) return { action: 'enter', stage };
  return now - facts.since < waitMs ? { action: 'rest' } : step;
}

export function nextCertificateStep(facts: CertificateFacts, now: number): CertificateStep {
  const unfitToSign = authorityFault(facts, now);
  if (unfitToSign) return { action: 'createAuthority', because: unfitToSign };
  if (!facts.isPublished) return { action: 'publish' };
  const unfitToServe = leafFault(facts, now);
  if (unfitToServe) return { action: 'issueLeaf', because: unfitToServe };
  if (!isSignedBy(new X509Certificate(facts.leaf.cert), facts.authority.cert, now)) {
    return after('published', PUBLICATION_MS, { action: 'issueLeaf', because: 'AuthorityChanged' }, facts, now);
  }
  if (expiryOf(facts.leaf) - now < RENEW_LEAF_WITHIN_MS) return { action: 'issueLeaf', because: 'NearsExpiry' };
  return facts.previous ? after('switched', OVERLAP_MS, { action: 'retirePrevious' }, facts, now) : { action: 'rest' };
}
