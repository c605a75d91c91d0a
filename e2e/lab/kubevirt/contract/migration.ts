import { expect } from '@jest/globals';
import { keyOf, persistentVolumeClaims } from '@site-recovery/kube';
import { holdMigration, migrate, startMigration } from '../../../harness/migrations.ts';
import { claimManifest, type VmOptions } from '../../sample-vm.ts';
import { MIGRATION_JOB_LABEL, MIGRATIONS, type Vmi } from '../objects.ts';
import { conditionOf, type Cases, type Stage } from './stage.ts';

async function runShared(stage: Stage, options?: VmOptions): Promise<Vmi> {
  const claim = stage.named('vm-disk0');
  await stage.site.delete(persistentVolumeClaims, claim);
  await stage.site.untilGone(persistentVolumeClaims, claim);
  await stage.site.createAll(claimManifest(claim, { shared: true }));
  await stage.run(options);
  return stage.untilVmi((vmi) => conditionOf(vmi, 'LiveMigratable')?.status === 'True');
}

async function expectSameRun(stage: Stage, { metadata }: Vmi): Promise<void> {
  await stage.lab.untilWriting(stage.vm, 'cluster1');
  expect((await stage.untilReady()).metadata.uid).toBe(metadata.uid);
  expect(await stage.lab.auditVm(keyOf(stage.vm))).toMatchObject({ lost: 0, dualWriters: 0 });
}

export const migration: Cases = {
  async 'a migration moves the guest to a new pod, which is labelled, and annotated once the guest is in it'(stage) {
    const before = await runShared(stage);
    expect(await migrate(stage.site, stage.vm)).not.toBe(before.status?.nodeName);
    const launchers = await stage.pods('launcher');
    const target = launchers.find(({ metadata }) => metadata.labels?.[MIGRATION_JOB_LABEL]);
    expect(launchers).toHaveLength(2);
    expect(target?.metadata.annotations).toHaveProperty(['kubevirt.io/migration-target-ready-timestamp']);
    await expectSameRun(stage, before);
  },

  async 'deleting a migration that runs cancels it'(stage) {
    const before = await runShared(stage);
    await holdMigration(stage.site, stage.vm);
    const { metadata } = await startMigration(stage.site, stage.vm);
    await stage.site.untilPhase(MIGRATIONS, metadata, 'Running');
    await stage.site.delete(MIGRATIONS, metadata);
    await stage.site.untilGone(MIGRATIONS, metadata);
    const { status } = await stage.untilVmi((vmi) => vmi.status?.migrationState?.failed);
    expect(status?.nodeName).toBe(before.status?.nodeName);
    await expectSameRun(stage, before);
  },

  async 'an eviction under the strategy LiveMigrate is refused, and starts a migration'(stage) {
    const before = await runShared(stage, { instanceSpec: { evictionStrategy: 'LiveMigrate' } });
    await expect(stage.evict('launcher')).rejects.toThrow('evacuation');
    await stage.untilVmi(({ status }) => status?.nodeName !== before.status?.nodeName);
    await expectSameRun(stage, before);
  },

  async 'a guest on a claim that is not ReadWriteMany is refused a migration'(stage) {
    await stage.run();
    await expect(startMigration(stage.site, stage.vm)).rejects.toThrow('DisksNotLiveMigratable');
  },
};
