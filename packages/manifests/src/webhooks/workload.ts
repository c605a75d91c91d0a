import { labelsOf } from '../manifest.ts';
import { guardWebhooks } from './guards.ts';
import { GUARD_REGISTRATION, registrationsOf, type Registration, type WebhookEndpoint } from './registration.ts';

/** What the workload control plane serves on each workload cluster. */
export function guardRegistrations(endpoint: WebhookEndpoint): Registration[] {
  return registrationsOf({ name: GUARD_REGISTRATION, labels: labelsOf('workload') }, guardWebhooks(endpoint));
}
