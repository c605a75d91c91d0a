import type { DrbdResource } from '@site-recovery/api';
import type { Cache, KubeClient } from '@site-recovery/kube';

export interface GuardSources {
  resources: Pick<Cache<DrbdResource>, 'get' | 'byIndex'>;
  client: Pick<KubeClient, 'get' | 'list'>;
}
