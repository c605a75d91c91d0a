import { PRODUCT } from '@site-recovery/api';
import { DEFAULT_SETTINGS } from '@site-recovery/manifests';
import { chartFiles } from '../packaging/chart/chart.ts';
import { bundleFiles } from '../packaging/olm/bundle.ts';
import { catalogFiles, installFiles } from '../packaging/olm/catalog.ts';
import { DEFAULT_REGISTRY, repositoriesIn, VERSION } from '../packaging/release.ts';
import type { Files, Generator } from './generator.ts';

const CHART = `charts/${PRODUCT}`;
const OLM = 'olm-bundle';

const under = (folder: string, files: Files): Files =>
  Object.fromEntries(Object.entries(files).map(([path, content]) => [`${folder}/${path}`, content]));

const { bundle, catalog } = repositoriesIn(DEFAULT_REGISTRY);

/** The chart, the bundle and the catalog, for the default registry. */
export const packaging: Generator = {
  folders: [CHART, OLM],
  files: () => ({
    ...under(CHART, chartFiles()),
    ...under(OLM, bundleFiles(DEFAULT_SETTINGS)),
    ...under(OLM, catalogFiles(DEFAULT_SETTINGS, `${bundle}:${VERSION}`)),
    ...under(OLM, installFiles(`${catalog}:${VERSION}`)),
  }),
};
