// A Stryker test runner for pure unit tests. Jest takes seconds to load them for each mutant, and this milliseconds.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { compileFunction } from 'node:vm';
import { declareClassPlugin, PluginKind } from '@stryker-mutator/api/plugin';
import { DryRunStatus, TestStatus, toMutantRunResult } from '@stryker-mutator/api/test-runner';
import { build } from 'esbuild';
import { expect } from 'expect';

const FOLDERS = ['packages/arbitration/src', 'packages/manager/src/arbitration'];

const stryker = (globalThis.__stryker__ ??= {});

class PureRunner {
  capabilities = () => ({ reloadEnvironment: true });

  async init() {
    const files = FOLDERS.flatMap((folder) =>
      readdirSync(folder, { recursive: true }).map((file) => join(folder, file)),
    );
    const contents = files.flatMap((file) => (file.endsWith('.test.ts') ? `import './${file}';` : [])).join('\n');
    const options = {
      bundle: true,
      format: 'cjs',
      platform: 'node',
      packages: 'external',
      write: false,
      metafile: true,
    };
    const { outputFiles, metafile } = await build({ ...options, stdin: { contents, resolveDir: process.cwd() } });
    const imported = Object.values(metafile.outputs).flatMap(({ imports }) => imports.map(({ path }) => path));
    this.packages = {};
    for (const name of imported) if (name !== '@jest/globals') this.packages[name] = await import(name);
    this.load = compileFunction(outputFiles[0].text, ['require', 'describe', 'test', 'expect']);
  }

  /** Evaluates the sources anew, so that a mutant in a constant takes effect too. */
  collect() {
    const tests = [];
    const describe = (_name, declare) => declare();
    const test = (name, body) => tests.push({ id: String(tests.length), name, body });
    test.each = (rows) => (name, body) =>
      rows.forEach((row) => test(name, () => body(...(Array.isArray(row) ? row : [row]))));
    try {
      this.load((name) => this.packages[name] ?? { describe, test, expect }, describe, test, expect);
    } catch (error) {
      return [{ name: 'the tests load', body: () => Promise.reject(error) }];
    }
    return tests;
  }

  async run(ids) {
    const tests = [];
    for (const { id, name, body } of this.collect().filter(({ id }) => !ids || !id || ids.includes(id))) {
      stryker.currentTestId = id;
      try {
        await body();
        tests.push({ id, name, status: TestStatus.Success, timeSpentMs: 1 });
      } catch (error) {
        tests.push({ id, name, status: TestStatus.Failed, timeSpentMs: 1, failureMessage: String(error) });
        break;
      } finally {
        stryker.currentTestId = undefined;
      }
    }
    return { status: DryRunStatus.Complete, tests };
  }

  async dryRun() {
    return { ...(await this.run()), mutantCoverage: stryker.mutantCoverage };
  }

  async mutantRun({ activeMutant, testFilter }) {
    stryker.activeMutant = activeMutant.id;
    return toMutantRunResult(await this.run(testFilter));
  }
}

export const strykerPlugins = [declareClassPlugin(PluginKind.TestRunner, 'pure', PureRunner)];
