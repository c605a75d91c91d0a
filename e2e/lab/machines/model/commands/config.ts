import type { Machine } from '../../machines.ts';
import { Exit } from './command.ts';

/** `words;` or `words { body }`. */
interface Statement {
  words: string[];
  body?: Statement[];
}

export interface VolumeConfig {
  volume: number;
  minor: number;
  disk: string;
  metaDisk: string;
  /** As drbdsetup takes them. */
  diskOptions: string[];
}

/** A resource as one node sees it. */
export interface ResourceConfig {
  name: string;
  volumes: VolumeConfig[];
  /** This node's, then the peer's. */
  endpoints: string[];
  netOptions: string[];
  /** DRBD 9. */
  peerNodeId: string;
}

const PARSE_ERROR = 10;

export const notDefined = (name: string): Exit => new Exit(1, `'${name}' not defined in your config (for this host).`);

function parseStatements(tokens: string[], nested: boolean): Statement[] {
  const statements: Statement[] = [];
  let words: string[] = [];
  for (let token = tokens.shift(); token !== (nested ? '}' : undefined); token = tokens.shift()) {
    if (token === undefined || token === '}') throw new Exit(PARSE_ERROR, 'Parse error: unbalanced braces');
    if (token === ';' || token === '{') {
      statements.push(token === ';' ? { words } : { words, body: parseStatements(tokens, true) });
      words = [];
    } else {
      words.push(token.startsWith('"') ? token.slice(1, -1).replace(/\\(.)/g, '$1') : token);
    }
  }
  if (words.length > 0) throw new Exit(PARSE_ERROR, `Parse error: ';' expected after ${words.join(' ')}`);
  return statements;
}

const sections = (body: Statement[], ...keywords: string[]): Required<Statement>[] =>
  body.filter((item): item is Required<Statement> => item.body !== undefined && keywords.includes(item.words[0] ?? ''));

/** The last setting wins, so pass the outermost scope first. */
const setting = (body: Statement[], keyword: string): string | undefined =>
  body
    .filter(({ words, body: inner }) => !inner && words[0] === keyword)
    .at(-1)
    ?.words.at(-1);

const optionsOf = (body: Statement[], section: string): string[] =>
  sections(body, section).flatMap((found) => found.body.map(({ words }) => `--${words.join('=')}`));

const endpointOf = ({ words, body }: Required<Statement>): string =>
  (words[0] === 'floating' ? words.at(-1) : setting(body, 'address')) ?? '';

export function parseConfig(text: string, name: string, machine: Machine): ResourceConfig {
  const tokens = (text.match(/#.*|"(?:[^"\\\n]|\\.)*"|[{};]|[^\s{};"#]+/g) ?? []).filter((token) => token[0] !== '#');
  const top = parseStatements(tokens, false);
  const resource = sections(top, 'resource').find(({ words }) => words[1] === name);
  if (!resource) throw notDefined(name);

  const hosts = sections(resource.body, 'on', 'floating');
  const own = hosts.find((host) =>
    host.words[0] === 'on' ? host.words.includes(machine.name) : endpointOf(host).startsWith(`${machine.address}:`),
  );
  if (!own) throw notDefined(name);

  const scope = [...sections(top, 'common').flatMap(({ body }) => body), ...resource.body, ...own.body];
  const volumeSections = sections(scope, 'volume');
  const volumes = [...new Set(volumeSections.map(({ words }) => words[1]))].map((number) => {
    const body = [
      ...scope,
      ...volumeSections.filter(({ words }) => words[1] === number).flatMap((found) => found.body),
    ];
    const required = (keyword: string): string => {
      const value = setting(body, keyword);
      if (value === undefined) throw new Exit(PARSE_ERROR, `in resource ${name}, volume ${number}: ${keyword} missing`);
      return value;
    };
    return {
      volume: Number(number),
      minor: Number(required('device').replace('/dev/drbd', '')),
      disk: required('disk'),
      metaDisk: required('meta-disk'),
      diskOptions: optionsOf(body, 'disk'),
    };
  });
  const endpoints = [own, ...hosts.filter((host) => host !== own)].map((host) => `ipv4:${endpointOf(host)}`);
  const peerNodeId = setting(hosts.find((host) => host !== own)?.body ?? [], 'node-id') ?? '';
  return { name, volumes, endpoints, netOptions: optionsOf(scope, 'net'), peerNodeId };
}
