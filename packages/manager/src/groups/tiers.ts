import { DEFAULT_TIER_TIMEOUT, parseDuration, type ProtectionGroup } from '@site-recovery/api';

export interface Tier<Member> {
  bootOrder: number;
  members: Member[];
}

/** The tiers in the order that they start. They stop in reverse, and a tier's members run in parallel. */
export function tiersOf<Member extends { name: string; bootOrder?: number }>(
  members: readonly Member[],
): Tier<Member>[] {
  const tiers = new Map<number, Tier<Member>>();
  for (const member of members) {
    const { bootOrder = 0 } = member;
    const tier = tiers.get(bootOrder) ?? { bootOrder, members: [] };
    tier.members.push(member);
    tiers.set(bootOrder, tier);
  }
  return [...tiers.values()].sort((a, b) => a.bootOrder - b.bootOrder);
}

/** How long to wait for one tier. A group that is gone, or was edited to nonsense mid-way, gets the default. */
export function tierTimeoutMs(group: ProtectionGroup | undefined): number {
  const chosen = parseDuration(group?.spec.tierTimeout ?? '') ?? 0;
  return chosen > 0 ? chosen : (parseDuration(DEFAULT_TIER_TIMEOUT) ?? 0);
}
