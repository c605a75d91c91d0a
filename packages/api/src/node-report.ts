import type { ObjectMeta } from './kind.ts';
import { ANNOTATIONS, COMPONENTS, LABELS } from './names.ts';

/** What an agent says of its node, on the Lease that is its heartbeat. The Lease's holder is the node's name. */
export interface NodeReport {
  /** Set when the node can carry replication. */
  drbdVersion?: string;
  address?: string;
  /** The program that DRBD runs for its handlers. Set unless that is disabled, as it should be. The agent works on. */
  usermodeHelper?: string;
  /** Set when it cannot: the cause, and the next step. */
  problem?: string;
}

export const USERMODE_HELPER_PARAMETER = '/sys/module/drbd/parameters/usermode_helper';

export const AGENT_LEASE_SELECTOR = `${LABELS.component}=${COMPONENTS.agent}`;
export const AGENT_HEARTBEAT_SECONDS = 5;
export const AGENT_SILENT_AFTER_SECONDS = 20;

export const nodeReportOf = (lease: { metadata: Pick<ObjectMeta, 'annotations'> }): NodeReport =>
  JSON.parse(lease.metadata.annotations?.[ANNOTATIONS.nodeReport] ?? '{}') as NodeReport;
