import { LABELS } from '@site-recovery/api';
import { explain, OTHER_MEMBER, syncText, verdictLabel, type Overview, type Verdict } from '@site-recovery/views';
import type { ProgressRow } from '../cli/progress.ts';
import { paint, table } from '../cli/text.ts';

const MOST_EXPLANATIONS = 10;

function verdictText(verdict: Verdict): string {
  const { colour, text } = verdictLabel(verdict);
  return paint(colour, text);
}

function tableRows(header: string[], rows: [string, ...(string | number | undefined)[]][]): ProgressRow[] {
  const [title = ''] = header;
  if (rows.length === 0) return [];
  const keys = ['/', '', ...rows.map(([name]) => name)];
  return ['', ...table(header, rows).split('\n')].map((text, index) => ({ key: `${title} ${keys[index]}`, text }));
}

function explanations(overview: Overview): ProgressRow[] {
  const causes = explain(overview);
  const rest = causes.length - MOST_EXPLANATIONS;
  const isHeldBack = overview.virtualMachines.some(({ reason }) => reason === OTHER_MEMBER);
  const texts = [
    ...overview.zone.problems,
    ...causes.slice(0, MOST_EXPLANATIONS).map(({ subject, message }) => `${subject}: ${message}`),
    ...(rest > 0 ? [`… and ${rest} more, which -o yaml shows`] : []),
    ...(isHeldBack
      ? ['To move the members that are fit without the others, give tsrctl failover --on-unfit-member Skip.']
      : []),
  ];
  return texts.length > 0 ? [{ key: 'explanations', text: '' }, ...texts.map((text) => ({ key: text, text }))] : [];
}

function keptRows({ keptClaims = [] }: Overview): ProgressRow[] {
  if (keptClaims.length === 0) return [];
  const text = `These may hold writes that exist nowhere else. Once you have checked one, delete it or remove its label ${LABELS.keptReplica}. Deleting it can delete the snapshots from before its last resync, so restore from those first.`;
  const rows = keptClaims.map(({ claim, cluster }): [string] => [`${claim} on ${cluster}`]);
  return [...tableRows(['Kept claim'], rows), { key: 'kept', text }];
}

function mobilityRows({ virtualMachines }: Overview): ProgressRow[] {
  const waiting = virtualMachines.filter(({ awaitsRestart }) => awaitsRestart).map(({ vm }): [string] => [vm]);
  const away = virtualMachines.flatMap(({ vm, copyAwayFromVm }): [string, string][] =>
    copyAwayFromVm ? [[vm, copyAwayFromVm]] : [],
  );
  return [
    ...tableRows(['Tied to its node until it restarts'], waiting),
    ...tableRows(['Away from its copy', 'Why'], away),
  ];
}

function coverageRows({ coverage = [], withheld }: Overview): ProgressRow[] {
  const total = (field: 'virtualMachines' | 'unprotected'): number =>
    coverage.reduce((sum, entry) => sum + entry[field], 0);
  const texts = [
    ...(total('unprotected') > 0
      ? [
          `Not protected: ${total('unprotected')} of ${total('virtualMachines')} VMs. tsrctl status --unprotected lists them.`,
        ]
      : []),
    ...(withheld ? [`You may not list ${withheld.join(', ')}, so only those that you may get are shown.`] : []),
  ];
  return texts.length > 0 ? [{ key: 'coverage', text: '' }, ...texts.map((text) => ({ key: text, text }))] : [];
}

export function overviewRows(overview: Overview): ProgressRow[] {
  const { zone, plans = [], groups, virtualMachines } = overview;
  const clusters = zone.clusters.map(({ name, reachable }) =>
    reachable === false ? paint('red', `${name} (unreachable)`) : name,
  );
  const phase = paint(zone.phase === 'Available' ? 'green' : 'yellow', zone.phase);
  return [
    { key: 'zone', text: `Zone ${paint('bold', zone.name)} is ${phase}, between ${clusters.join(' and ')}` },
    ...tableRows(
      ['Plan', 'Active', 'Stages', 'Groups', 'Can fail over', 'Last drill'],
      plans.map((plan) => [
        plan.name,
        plan.activeCluster,
        plan.stages,
        plan.groups,
        verdictText(plan),
        plan.lastSuccessfulDrill?.time,
      ]),
    ),
    ...tableRows(
      ['Group', 'Active', 'VMs', 'Can fail over', 'Last drill'],
      groups.map((group) => [
        group.name,
        group.activeCluster,
        group.members,
        verdictText(group),
        group.lastSuccessfulDrill?.time,
      ]),
    ),
    ...tableRows(
      ['VM', 'Group', 'Phase', 'Active', 'Can fail over', 'Sync'],
      virtualMachines.map((vm) => [vm.vm, vm.group, vm.phase, vm.activeCluster, verdictText(vm), syncText(vm)]),
    ),
    ...(virtualMachines.length > 0 || overview.withheld
      ? []
      : [{ key: 'none', text: 'No VM is protected yet: see tsrctl protect --help.' }]),
    ...mobilityRows(overview),
    ...keptRows(overview),
    ...coverageRows(overview),
    ...explanations(overview),
  ];
}
