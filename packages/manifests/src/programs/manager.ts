import { labelsOf, type Manifest } from '../manifest.ts';
import { accountObjects } from '../rbac/account.ts';
import { managerAccount } from '../rbac/programs.ts';
import { environmentOf, type Settings } from '../settings.ts';
import { controlPlaneDeployment, type DeploymentManifest } from './control-plane.ts';

// The monitor is part of the manager, so the monitor's account is the pod's.
const serviceAccountOf = (settings: Settings): string => settings.monitorServiceAccountName ?? managerAccount.name;

export const managerAccountObjects = (settings: Settings, namespace: string): Manifest[] =>
  accountObjects(managerAccount, namespace, labelsOf('manager'), serviceAccountOf(settings));

export const managerDeployment = (settings: Settings, namespace: string): DeploymentManifest =>
  controlPlaneDeployment('manager', settings, {
    namespace,
    serviceAccountName: serviceAccountOf(settings),
    environment: environmentOf({
      WATCH_NAMESPACE: namespace,
      IMAGE: settings.image,
      MONITOR_SERVICE_ACCOUNT_NAME: settings.monitorServiceAccountName,
    }),
  });
