import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** A package imports only from lower layers. */
const LAYERS = [
  ['api', 'kube'],
  ['arbitration', 'kubevirt', 'admission'],
  ['rules', 'manifests'],
  ['views'],
  ['console'],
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
    .filter((file) => /(?<!\.test|\.fixture)\.tsx?$/.test(file))
    .flatMap((file) =>
      [...read(`packages/${name}/src/${file}`).matchAll(/(?:from |import\()'([^']+)'/g)].map(([, specifier]) => ({
        file,
        specifier,
      })),
    );

const packagesImportedBy = (name) => ours(importsOf(name).map(({ specifier }) => specifier));

/** Each import of the package's own code, as its two files. Types alone make no cycle at run time. */
function edgesIn(name) {
  const isOfTypes = ({ file, specifier }) =>
    (read(`packages/${name}/src/${file}`).match(/^import type [^;]*;/gm) ?? []).some((line) =>
      line.includes(`'${specifier}'`),
    );
  return importsOf(name)
    .filter((each) => each.specifier.startsWith('.') && !isOfTypes(each))
    .map(({ file, specifier }) => [file, posix.join(posix.dirname(file), specifier)]);
}

/** The same import, between the two entries of the folder where its paths part. */
function betweenSiblings(edge) {
  const [from, to] = edge.map((path) => path.split('/'));
  const depth = from.findIndex((part, index) => part !== to[index]) + 1;
  return [from, to].map((parts) => parts.slice(0, depth).join('/'));
}

function cyclesIn(edges) {
  const [sources, targets] = [0, 1].map((end) => new Set(edges.map((edge) => edge[end])));
  const left = edges.filter(([from, to]) => targets.has(from) && sources.has(to));
  return left.length < edges.length ? cyclesIn(left) : [...new Set(left.map((edge) => edge.join(' -> ')))];
}

test.each(list('packages'))(
  "package %s has no two folders that import each other's code, however far round",
  (name) => {
    expect(cyclesIn(edgesIn(name).map(betweenSiblings))).toEqual([]);
  },
);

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

  test("has no two files that import each other's code, however far round", () => {
    expect(cyclesIn(edgesIn(name))).toEqual([]);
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

const sourcesOf = (name) => [...new Set(importsOf(name).map(({ file }) => `packages/${name}/src/${file}`))];
const filesWith = (pattern, names = list('packages')) =>
  names.flatMap(sourcesOf).filter((file) => pattern.test(read(file)));

test('arbitration has no I/O, no clock and no chance', () => {
  const outside = importsOf('arbitration').filter(({ specifier }) => !specifier.startsWith('.'));
  expect(new Set(outside.map(({ specifier }) => specifier))).toEqual(
    new Set(['@site-recovery/api', '@site-recovery/kube/merge-patch']),
  );
  expect(filesWith(/\b(async|Promise|Date|process\.|Math\.random|setTimeout|fetch\()/, ['arbitration'])).toEqual([]);
});

describe("a claim that can hold a VM's data", () => {
  test('is deleted in one file, whose argument only arbitration can make', () => {
    const deletion = /\b(delete\w*|remove)(<\w+>)?\(\s*(persistentVolumeClaims|persistentVolumes|dataVolumes)\b/;
    expect(filesWith(deletion)).toEqual([
      'packages/manager/src/sites/delete-claim.ts',
      // Frontends and DRBD's metadata, which its own tests hold it to.
      'packages/workload/src/placement/perform.ts',
    ]);
    expect(filesWith(/\bas Disposable\b/)).toEqual(['packages/arbitration/src/disposal.ts']);
  });

  test('is not among what is deleted by a kind that is passed in', () => {
    expect(
      filesWith(/client\s*\.delete\w*(<\w+>)?\(\s*(kind|resource)\b/, ['manager', 'workload', 'tsrctl', 'agent']),
    ).toEqual([
      // Our copy of a Service, Secret or the like, when an immutable field has changed.
      'packages/manager/src/application/copy.ts',
      // A drill's own sandbox.
      'packages/manager/src/drill/clean-up.ts',
      // The record of a failover or a drill, with its dependents orphaned.
      'packages/manager/src/history/index.ts',
      // A point's group snapshot.
      'packages/manager/src/points/site-objects.ts',
      // An immutable Secret or ConfigMap, of which a recovery has kept a copy.
      'packages/manager/src/protection/recovery/dependencies.ts',
      // Copies of Secrets, ConfigMaps and the like.
      'packages/manager/src/protection/standby/dependencies.ts',
      'packages/workload/src/placement/perform.ts',
    ]);
  });
});
