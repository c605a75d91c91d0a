// Evicting a protected VM that cannot migrate restarts it. A drain must still pass, and the descheduler not.
import { PRODUCT } from '@site-recovery/api';
import type { Original } from './original.ts';
import type { VirtualMachine } from './types.ts';

type Template = VirtualMachine['spec']['template'];
type EvictionSettings = Pick<Original, 'evictionStrategy' | 'deschedulerEvict'>;

/** Has the descheduler evict a pod whatever else speaks against it. */
export const DESCHEDULER_EVICT = 'descheduler.alpha.kubernetes.io/evict';

const PREFER_NO_EVICTION = 'descheduler.alpha.kubernetes.io/prefer-no-eviction';

/** The descheduler ignores the value, which tells ours from a user's. */
export const SPARED_BY_DESCHEDULER = { [PREFER_NO_EVICTION]: PRODUCT };

export const PROTECTED_EVICTION_STRATEGY = 'None';

export const evictionSettingsOf = ({ metadata, spec }: Template): EvictionSettings => ({
  evictionStrategy: spec.evictionStrategy,
  deschedulerEvict: metadata?.annotations?.[DESCHEDULER_EVICT],
});

export function restrictEviction(template: Template): void {
  // LiveMigrate would refuse every eviction.
  template.spec.evictionStrategy = PROTECTED_EVICTION_STRATEGY;
  const { [DESCHEDULER_EVICT]: _evict, ...annotations } = template.metadata?.annotations ?? {};
  template.metadata = { ...template.metadata, annotations: { ...SPARED_BY_DESCHEDULER, ...annotations } };
}

export function restoreEviction(template: Template, { evictionStrategy, deschedulerEvict }: EvictionSettings): void {
  if (evictionStrategy === undefined) delete template.spec.evictionStrategy;
  else template.spec.evictionStrategy = evictionStrategy;
  const { annotations: { ...annotations } = {}, ...metadata } = template.metadata ?? {};
  if (annotations[PREFER_NO_EVICTION] === PRODUCT) delete annotations[PREFER_NO_EVICTION];
  if (deschedulerEvict !== undefined) annotations[DESCHEDULER_EVICT] = deschedulerEvict;
  template.metadata = Object.keys(annotations).length > 0 ? { ...metadata, annotations } : metadata;
  if (Object.keys(template.metadata).length === 0) delete template.metadata;
}
