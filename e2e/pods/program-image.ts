import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKOUT } from '../lab/layout.ts';

/** What the Containerfile takes from its build stage, by its path in the image, from this checkout's build. */
export function shippedFiles(): Record<string, string> {
  const copies = readFileSync(join(CHECKOUT, 'Containerfile'), 'utf8').matchAll(
    /^COPY --from=build \/source(\S+) (\S+)$/gm,
  );
  return Object.fromEntries([...copies].map(([, source = '', target = '']) => [target, join(CHECKOUT, source)]));
}
