import { labelsOf } from '../manifest.ts';
import { guardWebhooks } from './guards.ts';
import {
  clientConfigOf,
  GUARD_REGISTRATION,
  registrationsOf,
  type Registration,
  type WebhookEndpoint,
} from './registration.ts';

/** What the workload control plane serves on each workload cluster. */
export function guardRegistrations(endpoint: WebhookEndpoint): Registration[] {
  const { mutating, validating } = guardWebhooks((path) => clientConfigOf(endpoint, path));
  const metadata = { name: GUARD_REGISTRATION, labels: labelsOf('workload') };
  return registrationsOf(metadata, { mutate: mutating, validate: validating });
}
