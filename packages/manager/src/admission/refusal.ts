import type { Problem, Resource } from '@site-recovery/api';
import { describeErrors, recheck, zoneIsValidated, type Judged } from '@site-recovery/rules';
import { cachedZoneView, type ZoneCaches } from './cached-view.ts';

/** Why a controller must not act on a stored object: admission would have refused it, had it not been raced or off. */
export function refusalOf<T extends Judged>(caches: ZoneCaches, kind: Resource<T>, stored: T): Problem | undefined {
  const errors = recheck(kind, stored, cachedZoneView(caches));
  if (errors.length === 0) return undefined;
  const isDuplicate = errors.every(({ reason }) => reason === 'FieldValueDuplicate');
  return { reason: isDuplicate ? 'Duplicate' : 'InvalidSpec', message: describeErrors(errors) };
}

/** Why work on a stored object must not begin yet. What has begun goes on whatever the zone says. */
export function closedGateOf(caches: ZoneCaches, stored: Judged): Problem | undefined {
  const errors = zoneIsValidated(stored, { view: cachedZoneView(caches) });
  return errors.length > 0 ? { reason: 'ZoneNotValidated', message: describeErrors(errors) } : undefined;
}
