import { ALL_KINDS } from '@site-recovery/api';
import { manifestSchemaOf } from '@site-recovery/rules';
import { jsonFile, type Generator } from './generator.ts';

/** In the layout that kubeconform and editors read. */
export const jsonSchemas: Generator = {
  folders: ['schemas'],
  files: () =>
    Object.fromEntries(
      ALL_KINDS.map((kind) => [
        `schemas/${kind.group}/${kind.kind.toLowerCase()}_${kind.version}.json`,
        jsonFile(manifestSchemaOf(kind)),
      ]),
    ),
};
