import { serveWebhooks } from '@site-recovery/admission';
import type { ManagerContext } from '../context.ts';
import { cachedZoneView } from './cached-view.ts';
import { zoneHandlers } from './handlers.ts';
import { RecentAdmissions } from './recent-admissions.ts';

export { closedGateOf, refusalOf } from './refusal.ts';

/** Serves the webhooks of the zone's namespace. Call it before leading, so that every replica serves. */
export function startAdmission(context: ManagerContext): Promise<void> {
  const { program, namespace } = context;
  const sources = {
    namespace,
    cached: cachedZoneView(context),
    recent: new RecentAdmissions(),
    client: program.client,
  };
  return serveWebhooks(program, zoneHandlers(sources));
}
