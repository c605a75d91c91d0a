import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { CHECKOUT } from '../layout.ts';
import type { Manifest } from '../manifest.ts';

const BUNDLE = join(CHECKOUT, 'olm-bundle');

interface Property {
  type: string;
  value: Record<string, string>;
}

/** A file-based catalog of one release has these three documents. */
type Catalog = [
  product: { name: string; defaultChannel: string },
  channel: { name: string; entries: [{ skipRange: string }] },
  bundle: { name: string; image: string; properties: Property[] },
];

/** What a release's catalog image and bundle image hold. */
export interface Release {
  version: string;
  catalog: Catalog;
  /** By file name. */
  manifests: Record<string, string>;
}

const documentsOf = (text: string): unknown[] => parseAllDocuments(text).map((document) => document.toJS() as unknown);

const filesIn = (folder: string): [name: string, text: string][] =>
  readdirSync(join(BUNDLE, folder)).map((name) => [name, readFileSync(join(BUNDLE, folder, name), 'utf8')]);

/** What a user applies, in kubectl's order. */
export const installObjects = (): Manifest[] =>
  filesIn('install').flatMap(([, text]) => documentsOf(text) as Manifest[]);

/** The generated bundle, as it would be this many patch releases later: with that version in its names and images. */
export function releaseAfter(patches: number): Release {
  const { version: current } = JSON.parse(readFileSync(join(CHECKOUT, 'package.json'), 'utf8')) as { version: string };
  const version = current.replace(/\d+$/, (patch) => String(Number(patch) + patches));
  const renumbered = (folder: string): [string, string][] =>
    filesIn(folder).map(([name, text]) => [name, text.replaceAll(current, version)]);
  return {
    version,
    catalog: renumbered('catalog/site-recovery').flatMap(([, text]) => documentsOf(text)) as Catalog,
    manifests: Object.fromEntries(renumbered('manifests')),
  };
}
