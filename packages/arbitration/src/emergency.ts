// What one site may do by itself while the manager is gone.
import {
  emergencyPromote,
  emergencyResume,
  type ArbitrationRecord,
  type ClusterId,
  type ReplicaReport,
} from '@site-recovery/api';
import { badVolumesIn } from './record/unique-writes.ts';

/** The record under which this site may promote alone. */
export function promotedByEmergency(record: ArbitrationRecord, site: ClusterId, now: string): ArbitrationRecord {
  if (record.active !== site) return emergencyPromote(record, site, now);
  // A failover that got this far may still lack the grant to promote alone.
  return record.grant && !record.handover ? record : emergencyResume(record, now);
}

/** Why the VM cannot go back to this site's plain disks. */
export function obstacleToPlainDisks(report: ReplicaReport | undefined): string | undefined {
  const [bad] = badVolumesIn(report);
  return bad && `volume ${bad.number} is ${bad.disk} here, so its plain disk does not hold the VM's data`;
}
