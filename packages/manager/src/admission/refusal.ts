import type { Problem, Resource } from '@site-recovery/api';
import { describeErrors, recheck, type Judged } from '@site-recovery/rules';
import { cachedZoneView, type ZoneCaches } from './cached-view.ts';

/** Why a controller must not act on a stored object: admission would have refused it, had it not been raced or off. */
export function refusalOf<T extends Judged>(caches: ZoneCaches, kind: Resource<T>, stored: T): Problem | undefined {
  const errors = recheck(kind, stored, cachedZoneView(caches));
  if (errors.length === 0) return undefined;
  const isDuplicate = errors.every(({ reason }) => reason === 'FieldValueDuplicate');
  return { reason: isDuplicate ? 'Duplicate' : 'InvalidSpec', message: describeErrors(errors) };
}
