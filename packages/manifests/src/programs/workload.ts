import { DEFAULT_PORT_RANGE, SYSTEM_NAMESPACE, type ZoneCluster } from '@site-recovery/api';
import { workloadAccount } from '../rbac/programs.ts';
import { environmentOf, type Settings } from '../settings.ts';
import { controlPlaneDeployment, type DeploymentManifest } from './control-plane.ts';

export function workloadDeployment(settings: Settings, cluster: ZoneCluster): DeploymentManifest {
  const { first, last } = cluster.portRange ?? DEFAULT_PORT_RANGE;
  return controlPlaneDeployment('workload', settings, {
    namespace: SYSTEM_NAMESPACE,
    serviceAccountName: workloadAccount.name,
    environment: environmentOf({ IMAGE: settings.image, PORT_RANGE: `${first}-${last}` }),
  });
}
