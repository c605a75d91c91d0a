// Stands in for `opm serve`. OLM resolves with two gRPC calls, whose answers have only strings and nested messages.
import { createServer } from 'node:http2';
import { listen, LOCALHOST } from '../network/loopback.ts';
import type { Release } from './release.ts';

const OK = '0';
const UNIMPLEMENTED = '12';
const LENGTH_DELIMITED = 2;

/** A protobuf message, by field number. An array is a repeated field. */
interface Message {
  [field: number]: string | Message[];
}

const varint = (value: number): number[] => (value < 0x80 ? [value] : [0x80 | (value & 0x7f), ...varint(value >>> 7)]);

function encode(message: Message): Buffer {
  const fields = Object.entries(message) as [string, Message[number]][];
  return Buffer.concat(
    fields.flatMap(([number, value]) =>
      (typeof value === 'string' ? [Buffer.from(value)] : value.map(encode)).flatMap((bytes) => [
        Buffer.from([...varint((Number(number) << 3) | LENGTH_DELIMITED), ...varint(bytes.length)]),
        bytes,
      ]),
    ),
  );
}

/** An uncompressed gRPC frame. */
function frameOf(message: Message): Buffer {
  const bytes = encode(message);
  const header = Buffer.alloc(5);
  header.writeUInt32BE(bytes.length, 1);
  return Buffer.concat([header, bytes]);
}

function answersOf({ version, catalog: [product, channel, bundle] }: Release): Record<string, Message> {
  // The console's preview is not served with a bundle.
  const properties = bundle.properties.filter(({ type }) => type !== 'olm.csv.metadata');
  const apis = properties.filter(({ type }) => type === 'olm.gvk').map(({ value }) => value);
  return {
    '/api.Registry/GetPackage': {
      1: product.name,
      2: [{ 1: channel.name, 2: bundle.name }],
      3: product.defaultChannel,
    },
    '/api.Registry/ListBundles': {
      1: bundle.name,
      2: product.name,
      3: channel.name,
      6: bundle.image,
      7: apis.map(({ group = '', version = '', kind = '' }) => ({ 1: group, 2: version, 3: kind })),
      9: version,
      10: channel.entries[0].skipRange,
      12: properties.map(({ type, value }) => ({ 1: type, 2: JSON.stringify(value) })),
    },
  };
}

/** Serves one release until the signal aborts. Resolves to a CatalogSource's `address`. */
export async function serveCatalog(release: Release, signal: AbortSignal): Promise<string> {
  const answers = answersOf(release);
  const server = createServer((request, response) => {
    const answer = answers[request.url];
    request.resume();
    response.writeHead(200, { 'content-type': 'application/grpc' });
    response.addTrailers({ 'grpc-status': answer ? OK : UNIMPLEMENTED });
    response.end(answer ? frameOf(answer) : '');
  });
  signal.addEventListener('abort', () => server.close());
  return `${LOCALHOST}:${await listen(server)}`;
}
