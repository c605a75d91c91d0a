import { readdirSync, readFileSync } from 'node:fs';

/** A package imports only from lower layers. */
const LAYERS = [
  ['api', 'kube'],
  ['arbitration', 'kubevirt', 'admission'],
  ['rules', 'manifests'],
  ['operator', 'manager', 'workload', 'agent', 'tsrctl'],
];

const read = (path) => readFileSync(new URL(`../${path}`, import.meta.url), 'utf8');
const list = (path, recursive = false) =>
  readdirSync(new URL(`../${path}`, import.meta.url), { recursive }).map(String);
const layerOf = (name) => LAYERS.findIndex((layer) => layer.includes(name));
const ours = (specifiers) =>
  [...new Set(specifiers.flatMap((specifier) => /^@site-recovery\/([a-z]+)/.exec(specifier)?.[1] ?? []))].sort();

const importsOf = (name) =>
  list(`packages/${name}/src`, true)
    .filter((file) => /(?<!\.test|\.fixture)\.ts$/.test(file))
    .flatMap((file) =>
      [...read(`packages/${name}/src/${file}`).matchAll(/(?:from |import\()'([^']+)'/g)].map(([, specifier]) => ({
        file,
        specifier,
      })),
    );

const packagesImportedBy = (name) => ours(importsOf(name).map(({ specifier }) => specifier));

describe.each(list('packages'))('package %s', (name) => {
  test('imports only from lower layers', () => {
    expect(layerOf(name)).toBeGreaterThanOrEqual(0);
    expect(packagesImportedBy(name).filter((imported) => layerOf(imported) >= layerOf(name))).toEqual([]);
  });

  test('reaches nothing outside its own folder by path, so it cannot know of the lab', () => {
    const folder = `file:///packages/${name}/`;
    const escapes = ({ file, specifier }) =>
      specifier.startsWith('.') && !new URL(specifier, `${folder}src/${file}`).href.startsWith(folder);
    expect(importsOf(name).filter(escapes)).toEqual([]);
  });

  test('declares the packages that it imports', () => {
    const { dependencies, devDependencies } = JSON.parse(read(`packages/${name}/package.json`));
    expect(ours(Object.keys({ ...dependencies, ...devDependencies }))).toEqual(packagesImportedBy(name));
  });

  test("has its imports in the manual's diagram", () => {
    const arrows = new RegExp(`^ +${name} --> (.+)$`, 'm').exec(read('docs/architecture.md'));
    expect(arrows?.[1].split(' & ').sort() ?? []).toEqual(packagesImportedBy(name));
  });
});
