import { protectionZones, type ProtectionZone } from '@site-recovery/api';
import {
  clusterRoleBindings,
  deployments,
  mutatingWebhookConfigurations,
  secrets,
  services,
  validatingWebhookConfigurations,
  type Cache,
  type ClusterRoleBinding,
  type Deployment,
  type MutatingWebhookConfiguration,
  type Program,
  type Secret,
  type Service,
  type ValidatingWebhookConfiguration,
} from '@site-recovery/kube';
import { PRODUCT_SELECTOR, selectorOf, settingsFrom, type Settings } from '@site-recovery/manifests';
import { Deployer } from './deployer.ts';

/** What every part of the operator reads of the TSR-Manager cluster. */
export interface OperatorContext {
  program: Program;
  settings: Settings;
  deployer: Deployer;
  /** Indexed by `namespace`. */
  zones: Cache<ProtectionZone>;
  /** Names and versions only, to hear of changes. */
  secrets: Cache<Secret>;
  /** The operator's own. */
  services: Cache<Service>;
  managers: Cache<Deployment>;
  mutating: Cache<MutatingWebhookConfiguration>;
  validating: Cache<ValidatingWebhookConfiguration>;
  /** Indexed by `account`, a ServiceAccount's `namespace/name`. */
  bindings: Cache<ClusterRoleBinding>;
}

export async function createContext(program: Program): Promise<OperatorContext> {
  const settings = settingsFrom(process.env);
  const caches = {
    zones: program.cache(protectionZones, { indexes: { namespace: ({ metadata }) => metadata.namespace } }),
    secrets: program.cache(secrets, {
      metadataOnly: true,
      // kubectl copies a Secret's data into an annotation.
      transform: (secret) => ({ ...secret, metadata: { ...secret.metadata, annotations: undefined } }),
    }),
    services: program.cache(services, { namespace: program.namespace, labelSelector: selectorOf('operator') }),
    managers: program.cache(deployments, { labelSelector: selectorOf('manager') }),
    mutating: program.cache(mutatingWebhookConfigurations, { labelSelector: PRODUCT_SELECTOR }),
    validating: program.cache(validatingWebhookConfigurations, { labelSelector: PRODUCT_SELECTOR }),
    bindings: program.cache(clusterRoleBindings, {
      indexes: { account: ({ subjects = [] }) => subjects.map(({ namespace, name }) => `${namespace}/${name}`) },
    }),
  };
  await Promise.all(Object.values(caches).map(({ synced }) => synced));
  return { program, settings, deployer: new Deployer(program.client, 'replace'), ...caches };
}
