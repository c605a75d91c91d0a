// `npm run images`: builds the programs' image, the bundle and the catalog for one registry.
import { rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { DEFAULT_SETTINGS } from '@site-recovery/manifests';
import { Command, InvalidArgumentError, Option } from 'commander';
import { repair, type Files } from './generators/generator.ts';
import { build, ENGINES, push, type Engine } from './packaging/engine.ts';
import { bundleFiles } from './packaging/olm/bundle.ts';
import { catalogFiles, installFiles, OPM_IMAGE } from './packaging/olm/catalog.ts';
import { repositoriesIn, VERSION } from './packaging/release.ts';

interface Options {
  registry: string;
  tag: string;
  push?: boolean;
  engine: Engine;
  output: string;
  baseImage?: string;
  opmImage: string;
  rhel9Loader: string;
  rhel10Loader: string;
}

const CHECKOUT = resolve(import.meta.dirname, '..');

const matching =
  (pattern: RegExp, expected: string) =>
  (value: string): string => {
    if (pattern.test(value)) return value;
    throw new InvalidArgumentError(`It must be ${expected}.`);
  };

const registryName = (value: string): string =>
  matching(
    /^[a-z0-9][a-z0-9.-]*(:\d+)?(\/[a-z0-9][a-z0-9._-]*)*$/,
    'a host and a path in lower case, with no scheme or tag, such as quay.io/example',
  )(value.replace(/\/$/, ''));
const tagName = matching(/^\w[\w.-]{0,127}$/, 'at most 128 letters, digits, dots, dashes and underscores');
const imageName = matching(/^[a-z0-9][\w./:@-]*$/, 'an image, such as registry.example.com/name:tag');

function write(folder: string, files: Files): void {
  repair(
    folder,
    Object.entries(files).map(([path, content]) => ({ path, content })),
  );
}

function buildAll(options: Options): void {
  const { engine, tag, baseImage, opmImage } = options;
  const repositories = repositoriesIn(options.registry);
  const olm = resolve(options.output, 'olm-bundle');

  /** Returns the name that the next image refers to it by. Mirrors go by digest, and only a push gives one. */
  const make = (repository: string, file: string, buildArguments: Record<string, string> = {}): string => {
    const image = `${repository}:${tag}`;
    build(engine, image, file, buildArguments);
    return options.push ? `${repository}@${push(engine, image)}` : image;
  };

  const image = make(
    repositories.programs,
    join(CHECKOUT, 'Containerfile'),
    baseImage ? { BASE_IMAGE: baseImage } : {},
  );
  const moduleLoaderImages = { 'RHEL-CoreOS-9': options.rhel9Loader, 'RHEL-CoreOS-10': options.rhel10Loader };
  const settings = { ...DEFAULT_SETTINGS, image, moduleLoaderImages };
  rmSync(join(olm, 'manifests'), { recursive: true, force: true });
  write(olm, bundleFiles(settings));
  const bundle = make(repositories.bundle, join(olm, 'bundle.Dockerfile'));
  write(olm, catalogFiles(settings, bundle));
  const catalog = make(repositories.catalog, join(olm, 'catalog.Dockerfile'), { OPM_IMAGE: opmImage });
  write(olm, installFiles(catalog));

  console.log([options.push ? 'Pushed:' : 'Built, and not pushed:', image, bundle, catalog].join('\n  '));
  console.log(`Install with: oc apply -f ${join(olm, 'install')}`);
}

const loaders = DEFAULT_SETTINGS.moduleLoaderImages;
const command = new Command('npm run images --')
  .description("build the programs' image, the OLM bundle and the catalog")
  .requiredOption('--registry <host/path>', 'where the three images go, such as quay.io/example', registryName)
  .option('--tag <tag>', 'their tag', tagName, VERSION)
  .option('--push', 'push each, and refer to it by digest')
  .addOption(new Option('--engine <program>', 'what builds them').choices(ENGINES).default('podman'))
  .option('--output <folder>', "where this registry's olm-bundle/ is written", join(CHECKOUT, 'dist'))
  .option('--base-image <image>', "replaces the Containerfile's Debian image with Node", imageName)
  .option('--opm-image <image>', "the catalog's base image", imageName, OPM_IMAGE)
  .option('--rhel9-loader <image>', 'the module loader for RHEL-CoreOS-9', imageName, loaders['RHEL-CoreOS-9'])
  .option('--rhel10-loader <image>', 'the module loader for RHEL-CoreOS-10', imageName, loaders['RHEL-CoreOS-10'])
  .parse();
try {
  buildAll(command.opts<Options>());
} catch (error) {
  command.error(`error: ${(error as Error).message}`);
}
