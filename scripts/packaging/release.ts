// What the chart, the bundle and the build command all say about a release.
import { readFileSync } from 'node:fs';
import { PRODUCT } from '@site-recovery/api';
import { DEFAULT_SETTINGS } from '@site-recovery/manifests';

const project = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
  description: string;
};

export const { version: VERSION, description: SUMMARY } = project;
export const DISPLAY_NAME = 'Site Recovery';
export const KEYWORDS = ['disaster recovery', 'kubevirt', 'virtualization', 'replication', 'drbd'];
export const MIN_KUBERNETES = '1.30.0';
export const MIN_OPENSHIFT = '4.17';
export const ICON = {
  mediatype: 'image/svg+xml',
  base64data: readFileSync(new URL('icon.svg', import.meta.url), 'base64'),
};

export const DEFAULT_REGISTRY = DEFAULT_SETTINGS.image.slice(0, DEFAULT_SETTINGS.image.lastIndexOf('/'));

export const repositoriesIn = (registry: string): Record<'programs' | 'bundle' | 'catalog', string> => ({
  programs: `${registry}/${PRODUCT}`,
  bundle: `${registry}/${PRODUCT}-bundle`,
  catalog: `${registry}/${PRODUCT}-catalog`,
});
