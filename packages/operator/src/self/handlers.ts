import { mutator, validator, type Handler, type Handlers } from '@site-recovery/admission';
import {
  protectionGroups,
  protectionRequests,
  protectionZones,
  webhookPath,
  type ProtectionZone,
} from '@site-recovery/api';
import type { KubeClient } from '@site-recovery/kube';
import { ZONE_CONTENTS } from '@site-recovery/manifests';
import {
  admit,
  applyDefaults,
  forbidden,
  noZoneError,
  zoneIsValidated,
  zoneOf,
  zoneViewOf,
  type Judged,
} from '@site-recovery/rules';

const GATED_KINDS = [protectionRequests.kind, protectionGroups.kind];

// These writes are rare, so they are judged on fresh lists: a cache would miss what was applied just before.
const validateZone = (client: KubeClient): Handler =>
  validator<ProtectionZone>(async ({ operation, object: incoming, oldObject: stored, namespace, userInfo }) => {
    const object = incoming ?? stored;
    if (!object || operation === 'CONNECT') return {};
    const [zones, requests] = await Promise.all([
      client.list(protectionZones, { namespace }),
      operation === 'DELETE' ? client.list(protectionRequests, { namespace }) : [],
    ]);
    return admit(
      protectionZones,
      { operation, object, stored, user: userInfo.username },
      zoneViewOf({ zones, requests }),
    );
  });

/** Reached only where no manager's webhooks are registered, so nothing could check the object. */
const refuseUnmanaged = (client: KubeClient): Handler =>
  validator<Judged>(async ({ object, kind, namespace }) => {
    const view = zoneViewOf({ zones: await client.list(protectionZones, { namespace }) });
    const zone = zoneOf(view);
    if (!zone) return { errors: [noZoneError(namespace)] };
    const gate = object && GATED_KINDS.includes(kind) ? zoneIsValidated(object, { view }) : [];
    if (gate.length > 0) return { errors: gate };
    const { name, deletionTimestamp } = zone.metadata;
    const detail = deletionTimestamp
      ? `ProtectionZone "${name}" is being deleted`
      : `the manager of ProtectionZone "${name}" is not serving yet; try again shortly, or see kubectl describe pz ${name} -n ${namespace}`;
    return { errors: [forbidden('metadata.namespace', detail)] };
  });

export const operatorHandlers = (client: KubeClient): Handlers => ({
  [webhookPath('mutate', protectionZones.kind)]: mutator<ProtectionZone>(({ object, oldObject: stored }) =>
    applyDefaults(protectionZones, object, { view: zoneViewOf({}), stored }),
  ),
  [webhookPath('validate', protectionZones.kind)]: validateZone(client),
  ...Object.fromEntries(ZONE_CONTENTS.map(({ kind }) => [webhookPath('validate', kind), refuseUnmanaged(client)])),
});
