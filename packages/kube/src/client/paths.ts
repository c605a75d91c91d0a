import type { ObjectName, Resource } from '../objects/types.ts';
import { ApiError } from './errors.ts';

export type Query = Record<string, string | number | boolean | undefined>;

/** Keeps a name inside its own path segment. No object can have the names that would leave it. */
function segment(resource: Resource<unknown>, text: string): string {
  if (!text || text === '.' || text === '..' || /[/%]/.test(text)) {
    const message = `${resource.plural} ${JSON.stringify(text)} not found: that is not a valid name`;
    throw new ApiError(404, { reason: 'NotFound', message });
  }
  return encodeURIComponent(text);
}

export function collectionPath(resource: Resource<unknown>, namespace?: string): string {
  const root = resource.group ? `/apis/${resource.group}/${resource.version}` : `/api/${resource.version}`;
  const scope = resource.namespaced && namespace ? `/namespaces/${segment(resource, namespace)}` : '';
  return `${root}${scope}/${resource.plural}`;
}

export function requireNamespace(resource: Resource<unknown>, { name, namespace }: Partial<ObjectName>): void {
  if (resource.namespaced && !namespace) throw new Error(`${resource.kind} ${name ?? ''} needs a namespace`);
}

/** The URL path of an object, or of one of its subresources such as `token` or `log`. */
export function objectPath(resource: Resource<unknown>, target: ObjectName, subresource?: string): string {
  requireNamespace(resource, target);
  const path = `${collectionPath(resource, target.namespace)}/${segment(resource, target.name)}`;
  return subresource ? `${path}/${subresource}` : path;
}

export function withQuery(path: string, query: Query = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== '') parameters.set(name, String(value));
  }
  return parameters.size > 0 ? `${path}?${parameters.toString()}` : path;
}
