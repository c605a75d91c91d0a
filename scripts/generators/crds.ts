import { ALL_KINDS, crdOf } from '@site-recovery/api';
import { yamlFile, type Generator } from './generator.ts';

export const crds: Generator = {
  folders: ['deploy/crds'],
  files: () =>
    Object.fromEntries(ALL_KINDS.map(crdOf).map((crd) => [`deploy/crds/${crd.metadata.name}.yaml`, yamlFile(crd)])),
};
