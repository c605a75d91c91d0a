// The main job for many kinds of VM at once. They take each step together, since cutting a site off hits them all.
import { beforeAll, expect, test } from '@jest/globals';
import { findCondition, isInFlight, testFailovers } from '@site-recovery/api';
import { virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import { namespaceManifest, testFailoverFor, useLab, virtctl, type SiteName, type VmName } from '../harness/index.ts';
import { INTACT, untilNoTrace, verdictOn } from '../harness/protection.ts';
import { kubevirtExamples } from './examples.ts';
import { ownVms } from './own-vms.ts';
import type { Specimen } from './specimen.ts';

const JOB_TIMEOUT_MS = 30 * 60_000;

const lab = useLab({ kubevirt: 'real' });

const identityOf = ({ spec: { domain }, status }: any) => [domain.firmware.uuid, domain.cpu, status.interfaces[0].mac];

class Journey {
  readonly vm: VmName;
  readonly done: string[] = [];
  failure?: unknown;
  private identity: unknown;
  private spec: unknown;

  constructor(readonly specimen: Specimen) {
    const { namespace = '', name } = specimen.vm.metadata;
    this.vm = { namespace, name };
  }

  async start() {
    const { vm, companions, onBothSites } = this.specimen;
    await Promise.all([lab.cluster1, lab.cluster2].map((site) => site.applyAll(onBothSites)));
    await lab.cluster1.createAll(namespaceManifest(this.vm.namespace), companions, vm);
    if (vm.spec.runStrategy !== 'RerunOnFailure') await virtctl(lab.cluster1, 'start', this.vm);
    this.identity = identityOf(await lab.untilRunning(this.vm, 'cluster1'));
    this.spec = (await lab.cluster1.until(virtualMachines, this.vm, ({ status }) => status?.ready)).spec;
    await lab.untilWriting(this.vm, 'cluster1');
  }

  async protect() {
    await lab.protect(this.vm);
    await lab.createGroup(this.vm.namespace, [this.vm]);
    await this.isItselfOn('cluster1');
  }

  async drill() {
    const { metadata } = await lab.manager.create(testFailovers, testFailoverFor(this.vm.namespace));
    const drill = await lab.manager.until(testFailovers, metadata, (latest) => !isInFlight(latest));
    expect(findCondition(drill, 'Succeeded')).toMatchObject({ status: 'True', message: expect.any(String) });
    const { origin } = await lab.auditVm(`${drill.status?.sandboxes?.[0]?.namespace}/${this.vm.name}`);
    expect(origin?.vm).toBe(`${this.vm.namespace}/${this.vm.name}`);
    await lab.manager.until(testFailovers, metadata, (latest) => findCondition(latest, 'CleanedUp')?.status === 'True');
  }

  async moveTo(site: SiteName, mode: 'planned' | 'unplanned') {
    await lab.failover(this.vm.namespace, site, { mode });
    await this.isItselfOn(site);
    if (mode === 'planned') await lab.untilProtected(this.vm);
  }

  async unprotect() {
    await lab.cluster1.untilGone(virtualMachineInstances, this.vm);
    await lab.untilProtected(this.vm);
    await lab.unprotect(this.vm);
    await untilNoTrace(lab, this.vm);
    await lab.untilRunning(this.vm, 'cluster2');
    expect(await verdictOn(lab, this.vm, 'cluster2')).toEqual(INTACT);
    expect((await lab.cluster2.get(virtualMachines, this.vm))?.spec).toEqual(this.spec);
  }

  private async isItselfOn(site: SiteName) {
    expect(identityOf(await lab.untilRunning(this.vm, site))).toEqual(this.identity);
    expect(await verdictOn(lab, this.vm, site)).toEqual(INTACT);
  }
}

const journeys = [...ownVms(), ...kubevirtExamples()].map((specimen) => new Journey(specimen));

const STEPS: Record<string, (journey: Journey) => Promise<void>> = {
  start: (journey) => journey.start(),
  protect: (journey) => journey.protect(),
  drill: (journey) => journey.drill(),
  failover: (journey) => journey.moveTo('cluster2', 'planned'),
  failback: (journey) => journey.moveTo('cluster1', 'planned'),
  disaster: (journey) => journey.moveTo('cluster2', 'unplanned'),
  unprotect: (journey) => journey.unprotect(),
};

beforeAll(async () => {
  for (const [name, step] of Object.entries(STEPS)) {
    if (name === 'disaster') await lab.cut('cluster1');
    const taking = journeys
      .filter(({ failure }) => !failure)
      .map((journey) =>
        step(journey).then(
          () => journey.done.push(name),
          (cause) => (journey.failure = new Error(`The step ${name} failed: ${cause.message}`)),
        ),
      );
    await Promise.all(taking);
    if (name === 'disaster') await lab.heal('cluster1');
  }
}, JOB_TIMEOUT_MS);

for (const journey of journeys) {
  test(`the main job loses no write of ${journey.specimen.title}`, () => {
    if (journey.failure) throw journey.failure;
    expect(journey.done).toEqual(Object.keys(STEPS));
  });
}
