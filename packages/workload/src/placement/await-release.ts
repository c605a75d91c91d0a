import { readdir, stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

export const AWAIT_RELEASE = 'await-release';

const POLL_MS = 500;

/** A device number as sysfs spells it. */
export function majorAndMinor(device: bigint): string {
  const major = ((device >> 8n) & 0xfffn) | ((device >> 32n) & ~0xfffn);
  const minor = (device & 0xffn) | ((device >> 12n) & 0xffffff00n);
  return `${major}:${minor}`;
}

/**
 * A holder's preStop hook: returns once DRBD has let go of the metadata device. The holder must end by itself,
 * since kubelet may ignore a shorter grace period for a pod that it is already stopping.
 */
export async function awaitRelease(metadataDevice: string): Promise<void> {
  const { rdev } = await stat(metadataDevice, { bigint: true });
  const holders = `/sys/dev/block/${majorAndMinor(rdev)}/holders`;
  while ((await readdir(holders)).some((name) => name.startsWith('drbd'))) await sleep(POLL_MS);
}
