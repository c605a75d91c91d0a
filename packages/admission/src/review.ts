import jsonPatch from 'fast-json-patch';
import type { AdmissionRequest, FieldError, Handler, Operation, UserInfo } from './handlers.ts';

/** The `request` of an AdmissionReview. */
export interface ReviewRequest {
  uid: string;
  operation: Operation;
  object?: object | null;
  oldObject?: object | null;
  userInfo?: Partial<UserInfo>;
  dryRun?: boolean;
  kind?: { kind?: string };
  namespace?: string;
  name?: string;
  subResource?: string;
}

/** The `response` of an AdmissionReview, less its uid. */
export interface Decision {
  allowed: boolean;
  status?: {
    code: number;
    message: string;
    details: { causes: { reason: string; message: string; field?: string }[] };
  };
  warnings?: readonly string[];
  patchType?: 'JSONPatch';
  patch?: string;
}

/** A 403 with no reason is the one form for which kubectl and oc print both the webhook's name and the fields. */
export function denial(errors: readonly FieldError[]): Decision {
  const distinct = new Map(
    errors.map((error) => [error.field ? `${error.field}: ${error.detail}` : error.detail, error]),
  );
  const list = [...distinct.keys()].join(', ');
  const causes = [...distinct.values()].map(({ field, reason, detail }) => ({
    reason,
    message: detail,
    field: field || undefined,
  }));
  return {
    allowed: false,
    status: { code: 403, message: distinct.size > 1 ? `[${list}]` : list, details: { causes } },
  };
}

export async function decide(handler: Handler, review: ReviewRequest): Promise<Decision> {
  const request = admissionRequest(review);
  if ('validate' in handler) {
    const { errors = [], warnings = [] } = await handler.validate(request);
    const decision = errors.length > 0 ? denial(errors) : { allowed: true };
    return warnings.length > 0 ? { ...decision, warnings } : decision;
  }
  if (!request.object) return { allowed: true };
  const changed = await handler.mutate({ ...request, object: structuredClone(request.object) });
  const patch = changed ? jsonPatch.compare(request.object, changed) : [];
  if (patch.length === 0) return { allowed: true };
  return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
}

function admissionRequest(review: ReviewRequest): AdmissionRequest<object> {
  return {
    operation: review.operation,
    object: review.object ?? undefined,
    oldObject: review.oldObject ?? undefined,
    userInfo: { username: '', groups: [], ...review.userInfo },
    dryRun: review.dryRun === true,
    kind: review.kind?.kind ?? '',
    namespace: review.namespace ?? '',
    name: review.name ?? '',
    subResource: review.subResource ?? '',
  };
}
