import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { kubeconfigOf } from './kubeconfig.ts';
import { KubeconfigRefused, vetKubeconfig } from './vet-kubeconfig.ts';

const server = 'https://api.example.invalid:6443';
const CLEAN = `apiVersion: v1
kind: Config
clusters:
  - name: east
    cluster: { server: "${server}" }
users:
  - name: zone
    user:
      token: s3cret
contexts:
  - name: east
    context: { cluster: east, user: zone }
current-context: east
`;

const vet = (text: string | Buffer) => vetKubeconfig(Buffer.from(text));
const withUser = (field: string) => CLEAN.replace('token: s3cret', `token: s3cret\n      ${field}`);

test.each([
  ['JSON', kubeconfigOf({ server }, { token: 's3cret' })],
  ['CRLF and a byte-order mark', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['empty documents and comments', `# saved\n---\n${CLEAN}---\n`],
  ['a token that ends in a line break', CLEAN.replace('s3cret', '|\n        s3cret')],
  ['one context and no current one', CLEAN.replace('current-context: east', '')],
  ['fields that are empty or unknown', withUser('exec: null\n      colour: blue')],
])('a kubeconfig with %s gives the same address and token', (_, text) => {
  expect(vet(text)).toEqual({ cluster: { server }, user: { token: 's3cret' } });
});

const laughs = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join('\n');

test.each([
  ["user's exec would run a program", withUser('exec: { command: sh }')],
  ["user's exec would run a program", withUser('<<: { exec: { command: sh } }')],
  ["user's auth-provider would run a program", withUser('auth-provider: { name: gcp }')],
  ["user's client-certificate would read a local file", withUser('client-certificate: cert.pem')],
  [
    "user's token-file would read a local file",
    CLEAN.replace('users:', 'users:\n  - { name: unused, user: { token-file: token } }'),
  ],
  [
    "cluster's certificate-authority would read a local file",
    CLEAN.replace('{ server', '{ certificate-authority: ca.pem, server'),
  ],
  ['would impersonate', withUser('as: admin')],
  ['server is not a URL that starts with https://', CLEAN.replace('https', 'http')],
  ['password in the URL', CLEAN.replace('//', '//admin:s3cret@')],
  ['client-key-data is not PEM', withUser('client-key-data: s3cret')],
  ['token holds a space', CLEAN.replace('s3cret', 'Bearer s3cret')],
  ['neither a token nor', CLEAN.replace('token:', 'password:')],
  ['current-context names no context', CLEAN.replace('current-context: east', 'current-context: west')],
  ['names a user that it does not list', CLEAN.replace('user: zone', 'user: other')],
  ['not valid YAML (line', CLEAN.replace('s3cret', '[s3cret')],
  ['several YAML documents', `${CLEAN}---\n${CLEAN}`],
  ['encoded twice', btoa(CLEAN)],
  ['not UTF-8', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  ['aliases', `a0: &a0 x\n${laughs}\n${CLEAN}`],
  ['larger than 512 KiB', CLEAN + '#'.repeat(2 ** 19)],
])('a refusal says "%s", and quotes no credential', (cause, text) => {
  expect(() => vet(text)).toThrow(cause);
  expect(() => vet(text)).not.toThrow('s3cret');
});

test('any value in any place is either taken or refused', () => {
  const places = ['s3cret', `{ server: "${server}" }`, `"${server}"`, '{ cluster: east, user: zone }', CLEAN];
  const property = fc.property(fc.constantFrom(...places), fc.json(), (place, value) => {
    try {
      vet(CLEAN.replace(place, () => value));
    } catch (error) {
      expect(error).toBeInstanceOf(KubeconfigRefused);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
