import { isDeepStrictEqual } from 'node:util';
import { expect, test } from '@jest/globals';
import { GROUP_VERSION, protectionGroups, protectionZones } from '@site-recovery/api';
import fc from 'fast-check';
import { checkSources } from '../../../packages/tsrctl/src/validate/check.ts';
import { inZone, ZONE_NAME, type RunningLab } from '../../harness/standalone.ts';
import { generatedManifests } from './generated-manifests.ts';
import { refusal, senderTo, yaml } from './sender.ts';

const SCALARS = 'yes Off n tRue ~ 010 08 0x1F 0o17 0b11 1_000 1e3 1.0 1.5 e5 . 1:30 2026-01-01 1.2.3 +1'.split(' ');

const head = (kind: string, name: string): string =>
  `---\n${yaml({ apiVersion: GROUP_VERSION, kind, metadata: inZone(name) })}`;

/** The scalar where a string belongs, and where a number does. */
const documentsWith = (scalar: string, index: number): string =>
  `${head('Hook', `text-${index}`)}spec:\n  image: hook\n  env:\n  - name: A\n    value: ${scalar}\n` +
  `${head('FailoverRequest', `number-${index}`)}spec:\n  protectionGroupRef: {name: calm}\n` +
  `  targetCluster: cluster2\n  expectedEpoch: ${scalar}\n`;

/** For a lab whose zone holds `ZONE_CONTENTS`. */
export function testThatValidateAgrees(lab: RunningLab, seed: number): void {
  const { tryOut } = senderTo(lab);

  test('tsrctl validate and the API server agree on generated manifests', async () => {
    const context = yaml(
      await lab.manager.until(protectionZones, inZone(ZONE_NAME)),
      await lab.manager.until(protectionGroups, inZone('calm')),
    );
    const seen = { accepted: 0, schema: 0, webhook: 0 };
    const disagreements = [];
    const numRuns = Number(process.env.PROPERTY_RUNS ?? 600);
    for (const manifest of fc.sample(generatedManifests, { seed, numRuns })) {
      const { errors } = checkSources([
        { file: 'context', text: context },
        { file: 'manifest', text: yaml(manifest) },
      ]);
      const error = await refusal(tryOut(manifest));
      const outcome = !error ? 'accepted' : error.message.includes('denied the request') ? 'webhook' : 'schema';
      seen[outcome]++;
      const offline = new Set(errors.map(({ field, message }) => `${field}: ${message}`));
      const online = new Set(error?.status.details?.causes?.map(({ field, message }) => `${field}: ${message}`));
      // The API server words a schema's errors in its own way. A webhook's must be the very same.
      const agrees = outcome === 'schema' ? offline.size > 0 : isDeepStrictEqual(offline, online);
      if (!agrees) disagreements.push({ manifest: JSON.stringify(manifest), offline, online: error?.message });
    }
    expect(disagreements).toEqual([]);
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(20);
  });

  test('tsrctl validate reads bare scalars as kubectl does', async () => {
    const names = SCALARS.flatMap((_, index) => [`text-${index}`, `number-${index}`]);
    const input = SCALARS.map(documentsWith).join('');
    const [server, offline] = await Promise.all([
      lab.manager.kubectl(['create', '--dry-run=server', '-o', 'name', '-f', '-'], { input }),
      lab.manager.tsrctl(['validate', '-o', 'json', '-f', '-'], { input }),
    ]);
    const { errors } = JSON.parse(offline.stdout) as { errors: { object: string }[] };
    const invalid = errors.map(({ object }) => object.split('/')[1]);
    expect(offline.exitCode).toBe(1);
    expect(names.filter((name) => !invalid.includes(name))).toEqual(server.stdout.match(/(?<=\/).+/g));
  });
}
