// What can befall a backing claim while the guards are off, or before they knew of it.
import type { Problem } from '@site-recovery/api';
import type { Catalog } from '../catalog.ts';
import { claimNamed, vmNameOf, type Facts, type Side } from '../facts.ts';
import { volumesOn } from '../volumes.ts';

export function threatsToBackingClaims({ request }: Facts, side: Side, catalog: Catalog): Problem[] {
  const vm = vmNameOf(request);
  return volumesOn(side).flatMap(({ disk, backingClaim }) => {
    const subject = `Claim ${backingClaim}, which holds disk ${disk} on ${side.name},`;
    if (claimNamed(side, backingClaim)?.metadata.deletionTimestamp) {
      const message = `${subject} is being deleted, and goes once DRBD lets go of it. Its volume is retained. Have the VM run on the other site, and then protect it anew.`;
      return [{ reason: 'ClaimDeleted', message }];
    }
    const others = catalog.usersOf({ ...vm, name: backingClaim }).filter((name) => name !== vm.name);
    if (others.length === 0) return [];
    const message = `${subject} is also used by VM ${others.join(', ')}, whose writes bypass replication. Take the claim out of that VM. If it has written, protect this one anew.`;
    return [{ reason: 'SharedDisk', message }];
  });
}
