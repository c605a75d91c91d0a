import { ApiError } from '@site-recovery/kube';
import { swapRecord } from './record-store.ts';

const record: any = { seq: 5, epoch: 1, active: 'cluster1', grant: 0 };
const granted = { ...record, seq: 6, grant: 6 };
const requestWith = (stored?: object, uid = 'uid', resourceVersion = '1'): any => ({
  metadata: { name: 'vm', uid, resourceVersion },
  status: stored && { record: stored },
});
const failure = (code: number, reason: string) => new ApiError(code, { reason });

/** Holds one request, and keeps to the preconditions of a patch as an API server does. */
function managerWith(stored: any, fault?: Error) {
  const seen = { stored, cached: undefined, events: [] as string[] };
  const at = (path: string) =>
    path
      .split('/')
      .slice(1)
      .reduce((value, key) => value?.[key], seen.stored);
  const store = (next, options) => {
    if (fault) throw fault;
    if (options.subresource === 'status') seen.stored = { ...seen.stored, status: { record: next } };
  };
  const client = {
    get: async () => seen.stored,
    async jsonPatch(_kind, _name, patch, options) {
      if (patch.some(({ op, path, value }) => op === 'test' && at(path) !== value)) throw failure(422, 'Invalid');
      if (!at('/status/record')) throw failure(422, 'Invalid');
      store(patch.find(({ op, path }) => op === 'replace' && path === '/status/record').value, options);
    },
    async patch(_kind, _name, { metadata, status }, options) {
      const { resourceVersion = at('/metadata/resourceVersion') } = metadata;
      if (resourceVersion !== at('/metadata/resourceVersion')) throw failure(409, 'Conflict');
      store(status.record, options);
    },
  };
  const context: any = {
    program: { client, log: { info() {} }, events: { warning: (_request, reason) => seen.events.push(reason) } },
    sites: { cluster1: { name: 'east' } },
    requests: { put: (request) => (seen.cached = request) },
  };
  return { seen, swap: (request, next) => swapRecord(context, request, next) };
}

test.each([
  [
    'replaces the record that was read, whatever else has changed',
    requestWith(record),
    requestWith(record, 'uid', '2'),
  ],
  ['writes the first record', requestWith(), requestWith()],
  ['writes it beside a phase', { ...requestWith(), status: { phase: 'Pending' } }, requestWith()],
])('a swap %s', async (_what, read, stored) => {
  const { seen, swap } = managerWith(stored);
  expect([await swap(read, granted), seen.stored.status.record]).toEqual([true, granted]);
});

test.each([
  ['a later record', requestWith(record), requestWith({ ...record, seq: 6, epoch: 2 }, 'uid', '2')],
  ["another request's record with the same seq", requestWith(record), requestWith(record, 'other', '2')],
  ['a first record that has been written meanwhile', requestWith(), requestWith(record, 'uid', '2')],
])('a swap never overwrites %s, and caches it', async (_what, read, stored) => {
  const { seen, swap } = managerWith(stored);
  expect([await swap(read, granted), seen]).toEqual([false, { stored, cached: stored, events: [] }]);
});

test.each([
  ['any other failure', requestWith(record, 'uid', '2'), failure(500, 'InternalError')],
  ['a refusal although nothing has changed', requestWith(record), failure(422, 'Invalid')],
  ['a refusal once the request is gone', undefined, failure(422, 'Invalid')],
])('%s is not taken for a lost race', async (_what, stored, fault) => {
  await expect(managerWith(stored, fault).swap(requestWith(record), granted)).rejects.toEqual(fault);
});

const emergency = (at) => ({ emergency: { action: 'resume', at } });
test.each([
  [record, granted, ['WritingAlone']],
  [granted, { ...granted, grant: 7 }, []],
  [record, record, []],
  [record, { ...granted, epoch: 2 }, []],
  [undefined, granted, []],
  [undefined, { ...record, unverified: true }, ['RecordRecovered']],
  [{ ...record, unverified: true }, { ...record, unverified: true }, []],
  [record, { ...granted, ...emergency('b') }, ['EmergencyAdopted']],
  [undefined, { ...granted, ...emergency('b') }, ['EmergencyAdopted']],
  [{ ...granted, ...emergency('b') }, { ...granted, ...emergency('b') }, []],
])('a change from %j to %j is announced as %j', async (old, next, events) => {
  const { seen, swap } = managerWith(requestWith(old));
  await swap(requestWith(old), next);
  expect(seen.events).toEqual(events);
});
