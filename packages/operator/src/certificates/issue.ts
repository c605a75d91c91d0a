import { generateKeyPair, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { AUTHORITY_SECRET } from '@site-recovery/manifests';
import forge from 'node-forge';

/** PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Validity {
  notBefore: Date;
  notAfter: Date;
}

export const AUTHORITY_NAME_PREFIX = `${AUTHORITY_SECRET}-`;

// A workload cluster's clock may be behind ours.
const CLOCK_SKEW_MS = 3_600_000;

export const validFor = (lifetimeMs: number, now: number): Validity => ({
  notBefore: new Date(now - CLOCK_SKEW_MS),
  notAfter: new Date(now + lifetimeMs),
});

async function certify(name: string, validity: Validity, extensions: object[], issuer?: KeyPair): Promise<KeyPair> {
  // forge would make the key in JavaScript, and hold up the webhooks meanwhile.
  const { publicKey, privateKey: key } = await promisify(generateKeyPair)('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
  });
  const certificate = forge.pki.createCertificate();
  const subject = [{ name: 'commonName', value: name }];
  certificate.publicKey = forge.pki.publicKeyFromPem(publicKey);
  // The first byte keeps the number positive and its encoding minimal, or Go refuses it.
  certificate.serialNumber = `01${randomBytes(16).toString('hex')}`;
  certificate.validity = validity;
  certificate.setSubject(subject);
  certificate.setIssuer(issuer ? forge.pki.certificateFromPem(issuer.cert).subject.attributes : subject);
  certificate.setExtensions([{ name: 'subjectKeyIdentifier' }, ...extensions]);
  certificate.sign(forge.pki.privateKeyFromPem(issuer?.key ?? key), forge.md.sha256.create());
  return { cert: forge.pki.certificateToPem(certificate).replaceAll('\r', ''), key };
}

export const issueAuthority = (validity: Validity): Promise<KeyPair> =>
  certify(AUTHORITY_NAME_PREFIX + randomBytes(6).toString('hex'), validity, [
    { name: 'basicConstraints', critical: true, cA: true, pathLenConstraint: 0 },
    { name: 'keyUsage', critical: true, keyCertSign: true },
  ]);

export const issueLeaf = (authority: KeyPair, dnsNames: string[], validity: Validity): Promise<KeyPair> =>
  certify(
    'site-recovery-webhook',
    validity,
    [
      { name: 'basicConstraints', critical: true, cA: false },
      { name: 'keyUsage', critical: true, digitalSignature: true, keyEncipherment: true },
      { name: 'extKeyUsage', serverAuth: true },
      { name: 'subjectAltName', altNames: dnsNames.map((value) => ({ type: 2, value })) },
    ],
    authority,
  );
