const typescript = {
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', experimental: { keepImportAttributes: true } } }] },
  modulePathIgnorePatterns: ['<rootDir>/.lab/'],
};

const project = (displayName, ...folders) => ({
  ...typescript,
  displayName,
  testMatch: folders.map((folder) => `<rootDir>/${folder}/**/*.test.ts`),
});

export default {
  testTimeout: 420_000,
  maxConcurrency: 16,
  projects: [
    project('unit', 'packages', 'scripts', 'e2e/lab', 'e2e/explorer', 'e2e/chaos'),
    project('scenarios', 'e2e/scenarios'),
    project('upgrade', 'e2e/upgrade'),
    project('drbd', 'e2e/drbd'),
    project('kubevirt', 'e2e/kubevirt'),
    project('olm', 'e2e/olm'),
    project('pods', 'e2e/pods'),
  ],
};
