export default {
  mutate: [
    'packages/arbitration/src/**/*.ts',
    'packages/manager/src/arbitration/record-store.ts',
    '!**/*.{test,fixture}.ts',
  ],
  plugins: ['./e2e/mutation/runner.js', './e2e/mutation/prose.js'],
  ignorers: ['prose'],
  testRunner: 'pure',
  testRunnerNodeArgs: ['--import=tsx'],
  // No test loops, so a timeout would only mean a busy machine. It does not count as a kill.
  timeoutMS: 600_000,
  dryRunTimeoutMinutes: 30,
  concurrency: 1,
  warnings: { slow: false },
  ignorePatterns: ['.lab', '**/dist', '.turbo'],
  tempDirName: '.lab/mutation/sandbox',
  disableTypeChecks: false,
  reporters: ['html'],
  htmlReporter: { fileName: '.lab/mutation/report.html' },
};
