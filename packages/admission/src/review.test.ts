import { mutator, validator } from './handlers.ts';
import { decide } from './review.ts';

const create = { uid: 'id', operation: 'CREATE', object: { metadata: { labels: {} }, spec: { old: 1 } } } as const;
const protocol = { field: 'spec.protocol', reason: 'FieldValueInvalid', detail: 'Invalid value: "A": not yet' };
const whole = { field: '', reason: 'FieldValueForbidden', detail: 'Forbidden: a failover is running' };

test('one error is a 403 with no reason, named in both the message and the causes', async () => {
  expect(
    await decide(
      validator(() => ({ errors: [protocol] })),
      create,
    ),
  ).toEqual({
    allowed: false,
    status: {
      code: 403,
      message: 'spec.protocol: Invalid value: "A": not yet',
      details: { causes: [{ field: 'spec.protocol', reason: 'FieldValueInvalid', message: protocol.detail }] },
    },
  });
});

test('several errors are listed in brackets, each once', async () => {
  const { status } = await decide(
    validator(() => ({ errors: [protocol, whole, protocol] })),
    create,
  );
  expect(status.message).toBe('[spec.protocol: Invalid value: "A": not yet, Forbidden: a failover is running]');
  expect(status.details.causes.map(({ field }) => field)).toEqual(['spec.protocol', undefined]);
});

test('warnings come with an admission and with a denial', async () => {
  for (const errors of [[], [whole]]) {
    const decision = await decide(
      validator(() => ({ errors, warnings: ['slow link'] })),
      create,
    );
    expect(decision).toMatchObject({ allowed: errors.length === 0, warnings: ['slow link'] });
  }
});

test('a validator sees what is absent as undefined or empty, never null', async () => {
  const seen = [];
  const review = {
    uid: 'id',
    operation: 'DELETE',
    object: null,
    oldObject: {},
    name: 'a',
    userInfo: { username: 'u' },
  } as const;
  await decide(
    validator((request) => (seen.push(request), {})),
    review,
  );
  expect(seen).toEqual([
    {
      operation: 'DELETE',
      object: undefined,
      oldObject: {},
      userInfo: { username: 'u', groups: [] },
      dryRun: false,
      kind: '',
      namespace: '',
      name: 'a',
      subResource: '',
    },
  ]);
});

test('changes that a mutator makes in place become a JSON patch', async () => {
  const relabel = mutator<any>(({ object }) => {
    object.metadata.labels['example.com/zone'] = 'east';
    object.spec = { old: undefined, unset: undefined };
    return object;
  });
  const { patch, patchType } = await decide(relabel, create);
  expect([patchType, JSON.parse(atob(patch))]).toEqual([
    'JSONPatch',
    [
      { op: 'remove', path: '/spec/old' },
      { op: 'add', path: '/metadata/labels/example.com~1zone', value: 'east' },
    ],
  ]);
});

test('a mutator that changes nothing sends no patch', async () => {
  for (const mutate of [({ object }) => object, () => undefined]) {
    expect(await decide(mutator(mutate), create)).toEqual({ allowed: true });
  }
});
