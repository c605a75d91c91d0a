import { SYSTEM_NAMESPACE } from '@site-recovery/api';
import type { Account, Rule } from './account.ts';

/** The `resourceAttributes` of an access review. */
export interface Permission {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  name?: string;
  namespace?: string;
}

const MOST_KINDS_SHOWN = 12;

function expand({ apiGroups, resources, verbs, resourceNames }: Rule, namespace?: string): Permission[] {
  return apiGroups.flatMap((group) =>
    resources.flatMap((path) => {
      const [resource = '', subresource] = path.split('/');
      return (resourceNames ?? [undefined]).flatMap((name) =>
        verbs.map((verb) => ({ verb, group, resource, subresource, name, namespace })),
      );
    }),
  );
}

/** One access review for each thing that an account of a workload cluster must be allowed to do. */
export const permissionsOf = ({ clusterRules, namespaceRules }: Account): Permission[] => [
  ...clusterRules.flatMap((rule) => expand(rule)),
  ...namespaceRules.flatMap((rule) => expand(rule, SYSTEM_NAMESPACE)),
];

/** Such as `create, delete deployments.apps; list pods`. */
export function describePermissions(permissions: Permission[]): string {
  const verbsByKind = new Map<string, Set<string>>();
  for (const { verb, group, resource, subresource } of permissions) {
    const kind = `${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ''}`;
    verbsByKind.set(kind, (verbsByKind.get(kind) ?? new Set<string>()).add(verb));
  }
  const kinds = [...verbsByKind].map(([kind, verbs]) => `${[...verbs].join(', ')} ${kind}`);
  const more = kinds.length - MOST_KINDS_SHOWN;
  return [...kinds.slice(0, MOST_KINDS_SHOWN), ...(more > 0 ? [`and ${more} more kinds`] : [])].join('; ');
}
