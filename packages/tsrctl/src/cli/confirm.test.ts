import { Readable } from 'node:stream';
import { jest } from '@jest/globals';
import { confirm } from './confirm.ts';

afterEach(() => void jest.restoreAllMocks());

test.each(
  [
    ['"y" on a terminal', true, 'y\n', {}, true],
    ['" YES" on a terminal', true, ' YES\r\n', {}, true],
    ['Enter alone', true, '\n', {}, false],
    ['the end of input', true, '', {}, false],
    ['"y" where a name must be typed', true, 'y\n', { typed: 'shop' }, false],
    ['that name', true, 'shop\n', { typed: 'shop' }, true],
    ['"y" from a pipe', false, 'y\n', {}, false],
    ['--yes in a pipe', false, '', { yes: true }, true],
  ].map(([answer, ...rest]) => [`${answer} ${rest.at(-1) ? 'confirms' : 'does not confirm'}`, ...rest] as any[]),
)('%s', async (_title, isTTY, input, confirmation, goesAhead) => {
  jest.spyOn(process, 'stdin', 'get').mockReturnValue(Object.assign(Readable.from([input]), { isTTY }) as any);
  jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  const exitCode = await confirm('Go?', confirmation).then(
    () => 0,
    (error) => error.exitCode,
  );
  expect(exitCode).toBe(goesAhead ? 0 : 3);
});
