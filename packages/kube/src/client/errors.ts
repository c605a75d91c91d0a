export interface ApiStatus {
  code?: number;
  reason?: string;
  message?: string;
  details?: { retryAfterSeconds?: number; causes?: { field?: string; reason?: string; message?: string }[] };
}

/** The API server answered, and refused. `message` is the server's own. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly code: number;
  readonly reason: string;
  readonly status: ApiStatus;

  constructor(code: number, status: ApiStatus = {}) {
    super(status.message ?? `the API server answered ${code}`);
    this.code = code;
    this.reason = status.reason ?? '';
    this.status = status;
  }

  /** Proxies and unknown paths answer in plain text instead of a Status. */
  static fromBody(code: number, body: string): ApiError {
    try {
      const status = JSON.parse(body) as ApiStatus;
      if (typeof status.message === 'string') return new ApiError(code, status);
    } catch {
      // Reported as text below.
    }
    return new ApiError(code, { message: `the API server answered ${code}: ${body.trim().slice(0, 200)}` });
  }
}

/** No answer came, so a write may or may not have happened. `code` is Node's, such as ECONNREFUSED or ETIMEDOUT. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
  readonly code: string;

  constructor(message: string, code: string) {
    super(message);
    this.code = code;
  }
}

function hasCode(error: unknown, code: number): error is ApiError {
  return error instanceof ApiError && error.code === code;
}

export const isUnauthorized = (error: unknown): boolean => hasCode(error, 401);
export const isForbidden = (error: unknown): boolean => hasCode(error, 403);
export const isNotFound = (error: unknown): boolean => hasCode(error, 404);
export const isAlreadyExists = (error: unknown): boolean => hasCode(error, 409) && error.reason === 'AlreadyExists';
/** A stale resourceVersion or a failed precondition. */
export const isConflict = (error: unknown): boolean => hasCode(error, 409) && error.reason !== 'AlreadyExists';
export const isGone = (error: unknown): boolean => hasCode(error, 410);
/** Failed validation, or a failed `test` in a JSON patch. */
export const isInvalid = (error: unknown): boolean => hasCode(error, 422);
export const isUnreachable = (error: unknown): boolean => error instanceof ConnectionError;

/** For `.catch(ignoreNotFound)`. */
export function ignoreNotFound(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
  return undefined;
}

/** For `.catch(ignoreAlreadyExists)`. */
export function ignoreAlreadyExists(error: unknown): undefined {
  if (!isAlreadyExists(error)) throw error;
  return undefined;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
