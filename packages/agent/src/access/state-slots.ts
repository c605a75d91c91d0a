// The two file systems in a volume of TPM and EFI state. docs/migration.md says why there are two.
import {
  currentSlot,
  earlierSlot,
  MIGRATED_MARK,
  otherSlot,
  slotLabel,
  slotNumberOf,
  type Slot,
  type SlotAges,
  type SlotChoice,
} from '@site-recovery/arbitration';
import type { CommandLine } from '../drbd/commands.ts';
import type { NodeHost } from '../node-host.ts';
import { ask, run } from '../node/run.ts';

/** Each of these commands reads the disk, which a freeze may hold. */
const TIMEOUT_MS = 10_000;
const NOTHING_FOUND = 2;
const JOURNAL_REPLAYED = 1;

export class StateSlots {
  constructor(
    private readonly host: NodeHost,
    private readonly devices: readonly [string, string],
  ) {}

  async choose(choice: SlotChoice): Promise<Slot> {
    if (typeof choice === 'number') return choice;
    if (choice === 'mounted') return earlierSlot(await this.ages());
    return choice === 'current' ? this.keepOnlyCurrent() : this.formatBeside(choice.beside);
  }

  async wipeEarlierThan(keep: Slot): Promise<void> {
    const ages = await this.ages();
    if (!ages.includes(undefined) && earlierSlot(ages) !== keep) await this.wipe(otherSlot(keep));
  }

  private async keepOnlyCurrent(): Promise<Slot> {
    const ages = await this.ages();
    const slot = currentSlot(ages, !ages.includes(undefined) && (await this.hasMark(earlierSlot(ages))));
    if (ages[otherSlot(slot)] !== undefined) await this.wipe(otherSlot(slot));
    // A mark from before the VM was protected would make its next migration look finished.
    if (ages[slot] !== undefined && (await this.hasMark(slot)))
      await this.run(['debugfs', '-w', '-R', `rm ${MIGRATED_MARK}`, this.devices[slot]]);
    return slot;
  }

  private async formatBeside(taken: Slot): Promise<Slot> {
    const slot = otherSlot(taken);
    const label = slotLabel(((await this.ages())[taken] ?? 0) + 1);
    await this.run(['mke2fs', '-q', '-F', '-t', 'ext4', '-L', label, '-E', 'nodiscard', this.devices[slot]]);
    return slot;
  }

  private async ages(): Promise<SlotAges> {
    const ageOf = async (device: string): Promise<number | undefined> => {
      const found = await ask(this.host, ['blkid', '-p', '-o', 'export', device], [NOTHING_FOUND], TIMEOUT_MS);
      return found?.includes('TYPE=ext4') ? slotNumberOf(/^LABEL=(.*)$/m.exec(found)?.[1] ?? '') : undefined;
    };
    return [await ageOf(this.devices[0]), await ageOf(this.devices[1])];
  }

  private async hasMark(slot: Slot): Promise<boolean> {
    const device = this.devices[slot];
    await ask(this.host, ['e2fsck', '-p', '-E', 'journal_only', device], [JOURNAL_REPLAYED], TIMEOUT_MS);
    return (await this.run(['debugfs', '-R', `stat ${MIGRATED_MARK}`, device])).includes('Inode:');
  }

  private async wipe(slot: Slot): Promise<void> {
    await this.run(['wipefs', '-q', '-a', this.devices[slot]]);
  }

  private run(line: CommandLine): Promise<string> {
    return run(this.host, line, TIMEOUT_MS);
  }
}
