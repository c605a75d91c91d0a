import type { DrbdResource } from '@site-recovery/api';
import type { Cache, KubeClient } from '@site-recovery/kube';
import type { Agents } from '../agents.ts';

export interface GuardSources {
  resources: Pick<Cache<DrbdResource>, 'get' | 'byIndex'>;
  client: Pick<KubeClient, 'get' | 'list'>;
  agents: Pick<Agents, 'fitness'>;
}
