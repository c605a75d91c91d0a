// Whoever can write a zone's Secret writes this kubeconfig, and a client library would run its programs and read its
// files as us. So it is never loaded: the few fields that are plain data are copied out of it.
import { isUtf8 } from 'node:buffer';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { parseAllDocuments } from 'yaml';
import type { ClusterAddress, InlineUser } from './kubeconfig.ts';

export interface VettedKubeconfig {
  cluster: ClusterAddress;
  user: InlineUser;
}

/** Its message never quotes a value, which could be a credential. */
export class KubeconfigRefused extends Error {}

type Fields = Record<string, unknown>;

const MAX_KIB = 512;

const RUNS = 'would run a program';
const READS = 'would read a local file';
const REFUSED_FIELDS = {
  user: {
    exec: RUNS,
    'auth-provider': RUNS,
    tokenFile: READS,
    'token-file': READS,
    'client-certificate': READS,
    'client-key': READS,
    as: 'would impersonate another user',
  },
  cluster: { 'certificate-authority': READS },
};

function refuse(cause: string): never {
  throw new KubeconfigRefused(cause);
}

const fieldsOf = (value: unknown): Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Fields) : {};

function parse(bytes: Buffer): Fields {
  if (bytes.length > MAX_KIB * 1024) refuse(`it is larger than ${MAX_KIB} KiB`);
  if (!isUtf8(bytes)) refuse('it is not UTF-8 text');
  const documents = parseAllDocuments(bytes.toString(), { uniqueKeys: false, merge: true, logLevel: 'silent' });
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) refuse(`it is not valid YAML (line ${error.linePos?.[0].line ?? 1})`);
  let values: unknown[];
  try {
    values = documents.map((document) => document.toJS() as unknown).filter((value) => value !== null);
  } catch {
    refuse('its YAML aliases are undefined or too many');
  }
  if (values.length > 1) refuse('it holds several YAML documents');
  const config = fieldsOf(values[0]);
  return config.clusters ? config : refuse('it lists no clusters, so it is not a kubeconfig (was it encoded twice?)');
}

function entriesOf(config: Fields, kind: 'cluster' | 'user' | 'context'): Map<unknown, Fields> {
  const list = config[`${kind}s`];
  return new Map((Array.isArray(list) ? list : []).map(fieldsOf).map((entry) => [entry.name, fieldsOf(entry[kind])]));
}

function textIn(fields: Fields, name: string): string | undefined {
  const value = fields[name] ?? '';
  return typeof value === 'string' ? value.trim() || undefined : refuse(`its ${name} is not a string`);
}

function urlIn(fields: Fields, name: string, protocols: string[]): string | undefined {
  const value = textIn(fields, name);
  if (value === undefined || (URL.canParse(value) && protocols.includes(new URL(value).protocol))) return value;
  return refuse(`its ${name} is not a URL that starts with ${protocols.map((each) => `${each}//`).join(' or ')}`);
}

function pemIn(fields: Fields, name: string, read: (pem: Buffer) => unknown): string | undefined {
  const value = textIn(fields, name);
  if (value === undefined) return undefined;
  const pem = Buffer.from(value, 'base64');
  try {
    read(pem);
  } catch {
    refuse(`its ${name} is not PEM in base64`);
  }
  return pem.toString('base64');
}

const readCertificate = (pem: Buffer): unknown => new X509Certificate(pem);

function addressOf(cluster: Fields): ClusterAddress {
  const server = urlIn(cluster, 'server', ['https:']) ?? refuse('its cluster has no server');
  const { username, password } = new URL(server);
  if (username || password) refuse('its server has a user name or password in the URL');
  return {
    server,
    'certificate-authority-data': pemIn(cluster, 'certificate-authority-data', readCertificate),
    'tls-server-name': textIn(cluster, 'tls-server-name'),
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] === true || undefined,
    'proxy-url': urlIn(cluster, 'proxy-url', ['http:', 'https:', 'socks5:']),
  };
}

function credentialOf(user: Fields): InlineUser {
  const token = textIn(user, 'token');
  const certificate = pemIn(user, 'client-certificate-data', readCertificate);
  const key = pemIn(user, 'client-key-data', createPrivateKey);
  if (token && !/^[!-~]+$/.test(token))
    refuse('its token holds a space, a line break or a character that is not ASCII');
  if (!token && !(certificate && key)) refuse('its user has neither a token nor a client certificate with its key');
  return { token, 'client-certificate-data': certificate, 'client-key-data': key };
}

/** The current context of a kubeconfig from someone else. Throws KubeconfigRefused. */
export function vetKubeconfig(bytes: Buffer): VettedKubeconfig {
  const config = parse(bytes);
  for (const kind of ['user', 'cluster'] as const) {
    for (const entry of entriesOf(config, kind).values()) {
      const found = Object.entries(REFUSED_FIELDS[kind]).find(([field]) => entry[field]);
      if (found) refuse(`its ${kind}'s ${found[0]} ${found[1]}`);
    }
  }
  const contexts = entriesOf(config, 'context');
  const only = contexts.size === 1 ? [...contexts.keys()][0] : undefined;
  const context = contexts.get(config['current-context'] || only) ?? refuse('its current-context names no context');
  const named = (kind: 'cluster' | 'user'): Fields =>
    entriesOf(config, kind).get(context[kind]) ?? refuse(`its current context names a ${kind} that it does not list`);
  return { cluster: addressOf(named('cluster')), user: credentialOf(named('user')) };
}
