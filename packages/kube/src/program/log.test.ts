import { createLogger } from './log.ts';

test("credentials are blanked, in fields and in an error's baggage", () => {
  const lines: string[] = [];
  const err = Object.assign(new Error('refused'), { request: { text: 's3cret' } });
  createLogger('test', { write: (line) => lines.push(line) }).warn(
    { err, token: 's3cret', secret: { data: { key: 's3cret' } }, call: { headers: { authorization: 's3cret' } } },
    'failed',
  );
  expect(lines[0]).not.toContain('s3cret');
  expect(JSON.parse(lines[0])).toMatchObject({ level: 'warn', name: 'test', err: { message: 'refused' } });
});
