import type { IncomingMessage } from 'node:http';
import type { ReviewRequest } from './review.ts';

/** An update carries two objects of up to 3 MiB each. */
export const MAX_BODY_BYTES = 7 * 1024 * 1024;
/** Far beyond any real object, and far short of what would overflow the stack while copying or comparing one. */
const MAX_DEPTH = 200;

const OPERATIONS: unknown[] = ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'];
const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\[]{}');

/** The request is not an AdmissionReview that can be answered, so it gets a plain HTTP error. */
export class BadRequest extends Error {
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

export async function readReview(request: IncomingMessage): Promise<ReviewRequest> {
  if (!request.headers['content-type']?.toLowerCase().startsWith('application/json')) {
    throw new BadRequest(415, 'the Content-Type must be application/json');
  }
  const body = await readBody(request);
  if (nestsTooDeeply(body)) throw new BadRequest(400, `the body nests more than ${MAX_DEPTH} levels deep`);
  const review = (parseJson(body) as { request?: Partial<ReviewRequest> } | null)?.request;
  if (typeof review?.uid !== 'string') throw new BadRequest(400, 'request.uid must be a string');
  if (!OPERATIONS.includes(review.operation)) {
    throw new BadRequest(400, `request.operation must be one of ${OPERATIONS.join(', ')}`);
  }
  for (const field of ['object', 'oldObject'] as const) {
    const value = review[field] ?? {};
    if (typeof value !== 'object' || Array.isArray(value))
      throw new BadRequest(400, `request.${field} must be an object`);
  }
  return review as ReviewRequest;
}

/** Unlike express.json, this answers an oversized request without first waiting for the rest of it. */
function readBody(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(new BadRequest(413, `the body is over ${MAX_BODY_BYTES / 2 ** 20} MiB`));
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_BODY_BYTES) chunks.push(chunk);
      else if (chunks.splice(0).length > 0) refuse();
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
    request.on('error', () => reject(new BadRequest(400, 'the body was cut short')));
  });
}

function nestsTooDeeply(json: Buffer): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) inString = !inString;
    else if (inString) at += byte === BACKSLASH ? 1 : 0;
    else if (byte === CLOSE_LIST || byte === CLOSE_MAP) depth--;
    else if ((byte === OPEN_LIST || byte === OPEN_MAP) && ++depth > MAX_DEPTH) return true;
  }
  return false;
}

function parseJson(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    throw new BadRequest(400, 'the body is not valid JSON');
  }
}
