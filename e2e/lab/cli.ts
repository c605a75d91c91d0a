import { errorMessage } from '@site-recovery/kube';
import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { firstDiskOf } from '../harness/failed-disk.ts';
import { labIn, startLab } from '../harness/running-lab.ts';
import { CUT_TARGETS, PROGRAMS, type CutTarget, type Program } from './controls.ts';
import { endLab } from './daemon/launch.ts';
import { Layout } from './layout.ts';
import {
  KUBERNETES_VERSIONS,
  KUBEVIRT_KINDS,
  ZONE_NAME,
  ZONE_NAMESPACE,
  type LabOptions,
  type SiteName,
} from './options.ts';
import type { VmName } from './sample-vm.ts';
import { usage } from './usage.ts';

const MAX_DISKS = 64;

const layout = new Layout(process.env.LAB_NAME);
const lab = labIn(layout);

function vmName(text: string): VmName {
  const [, namespace, name] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  if (!namespace || !name) throw new InvalidArgumentError('Write it as NAMESPACE/NAME.');
  return { namespace, name };
}

function diskCount(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_DISKS) return Number(text);
  throw new InvalidArgumentError(`Give a number from 1 to ${MAX_DISKS}.`);
}

const cli = new Command('npm run lab --').description(
  'Three Kubernetes clusters on loopback, with Site Recovery installed',
);
const target = new Argument('<target>').choices(CUT_TARGETS);

cli
  .command('up')
  .description('start the lab, and return once its zone is Available')
  .addOption(
    new Option('--drbd <kind>', 'a model of DRBD 9 or 8.4, or DRBD in QEMU guests')
      .choices(['model', 'model-8.4', 'real'])
      .default('model'),
  )
  .addOption(new Option('--kubevirt <kind>', 'a stand-in, or the controllers in LAB_KUBEVIRT').choices(KUBEVIRT_KINDS))
  .addOption(new Option('--kubernetes <version>').choices(KUBERNETES_VERSIONS))
  .option('--release <commit>', "that commit's CRDs and programs, built from git history")
  .action(async (options: LabOptions) => {
    await (await startLab(layout.name, options, console.error)).keep();
    console.log(`The zone ${ZONE_NAME} in ${ZONE_NAMESPACE} is Available.\n${usage(layout)}`);
  });

cli
  .command('vm')
  .description('create a running VM on cluster1, and its namespace')
  .argument('<namespace/name>', 'the VM', vmName)
  .option('--disks <count>', 'how many disks it has', diskCount, 1)
  .option('--shared', 'make its claims ReadWriteMany, so that it can migrate')
  .action(async (vm: VmName, { disks, shared }: { disks: number; shared?: true }) => {
    // Says so if no lab is up.
    await lab.nodes();
    await lab.createVm(vm, { disks, shared, instanceSpec: shared && { evictionStrategy: 'LiveMigrate' } });
    console.log(`${vm.namespace}/${vm.name} is running on cluster1`);
  });

cli
  .command('cut')
  .description('cut the replication link, a site from its peer and the manager, or the manager from both sites')
  .addArgument(target)
  .action((what: CutTarget) => lab.cut(what));

cli
  .command('heal')
  .description('undo a cut')
  .addArgument(target)
  .action((what: CutTarget) => lab.heal(what));

cli
  .command('kill')
  .description("SIGKILL a program's processes; their pods restart them")
  .addArgument(new Argument('<program>').choices(PROGRAMS))
  .action(async (program: Program) => console.log(`Killed ${await lab.kill(program)}`));

cli
  .command('off')
  .description('pull the plug of a node, or of a whole site')
  .argument('<node>', 'such as cluster1-node1, or cluster1')
  .action((node: string) => lab.powerOff(node));

cli
  .command('on')
  .description('undo off')
  .argument('<node>')
  .action((node: string) => lab.powerOn(node));

cli
  .command('fail-disk')
  .description("make a protected VM's first disk fail, on the site where the VM belongs")
  .argument('<namespace/name>', 'the VM', vmName)
  .addOption(new Option('--site <site>', 'on this site instead').choices(['cluster1', 'cluster2']))
  .option('--repair', 'make it work again')
  .action(async (vm: VmName, options: { site?: SiteName; repair?: boolean }) => {
    await lab.nodes();
    const { site, claim } = await firstDiskOf(lab, vm, options.site);
    await lab.failClaim(site, claim, !options.repair);
    console.log(`Claim ${claim} on ${site} ${options.repair ? 'works again' : 'has failed'}`);
  });

cli
  .command('upgrade')
  .description('take a lab that was started with --release to the working tree')
  .action(async () => {
    await lab.upgrade();
    console.log("Every program is the working tree's, and the zone is Available");
  });

cli
  .command('audit')
  .description("print acknowledged, lost and dualWriters over all VMs' write streams, as JSON")
  .action(async () => console.log(JSON.stringify(await lab.audit())));

cli
  .command('down')
  .description('end every process of the lab')
  .action(async () => console.log((await endLab(layout)) ? 'The lab is down' : 'No lab was up'));

try {
  await cli.parseAsync();
} catch (error) {
  console.error(errorMessage(error));
  process.exitCode = 1;
}
lab.disconnect();
