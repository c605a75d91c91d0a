// The steps of docs/install.md that take a lab from an earlier release to the working tree.
import { protectionZones } from '@site-recovery/api';
import type { Program } from './controls.ts';
import { createCredential, installOf, linkTools } from './install.ts';
import type { Lab } from './lab.ts';
import { lookUp } from './machines/machines.ts';
import { applyAll } from './manifest.ts';
import { LAB_IMAGE, ZONE_NAME, ZONE_NAMESPACE, type ClusterName, type SiteName } from './options.ts';
import { waitFor } from './wait-for.ts';

async function untilRolled(lab: Lab, cluster: ClusterName, programs: Program[]): Promise<void> {
  for (const program of programs) {
    const images = (): (string | undefined)[] =>
      lab.runsOf(program, { cluster }).map(({ container }) => container.image);
    await waitFor(`the ${program} on ${cluster} to roll`, images, {
      until: (all) => all.length > 0 && all.every((image) => image === LAB_IMAGE),
    });
    await lab.untilReady(program, { cluster });
  }
}

/** As `helm upgrade` does, it applies the CRDs, the RBAC and the Deployment. `tsrctl` becomes the new one too. */
export async function upgradeOperator(lab: Lab): Promise<void> {
  const { options, binaries } = lab.settings;
  linkTools(lab.layout, binaries.kubectl);
  await applyAll(lookUp(lab.clusters, 'cluster', 'manager').view.client, installOf({ ...options, release: undefined }));
  await untilRolled(lab, 'manager', ['operator', 'manager']);
}

export async function upgradeSite(lab: Lab, site: SiteName): Promise<void> {
  await createCredential(lab.layout, site, ['rotate', '--refresh-rbac']);
  await untilRolled(lab, site, ['workload', 'agent']);
}

export async function upgrade(lab: Lab): Promise<void> {
  if (!lab.settings.options.release)
    throw new Error('This lab runs the working tree already. Start one with --release.');
  await upgradeOperator(lab);
  await Promise.all([upgradeSite(lab, 'cluster1'), upgradeSite(lab, 'cluster2')]);
  const { client } = lookUp(lab.clusters, 'cluster', 'manager').view;
  const zone = { namespace: ZONE_NAMESPACE, name: ZONE_NAME };
  await waitFor('the zone to be Available', async () => (await client.get(protectionZones, zone))?.status, {
    until: ({ phase }) => phase === 'Available',
  });
}
