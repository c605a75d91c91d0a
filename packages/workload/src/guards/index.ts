import { serveWebhooks } from '@site-recovery/admission';
import type { WorkloadContext } from '../context.ts';
import { guardHandlers } from './handlers.ts';

/** Serves the guards. Call it before leading, so that every replica serves. */
export const startGuards = ({ program, resources, agents }: WorkloadContext): Promise<void> =>
  serveWebhooks(program, guardHandlers({ resources, agents, client: program.client }));
