import { formatDuration, LABELS } from '@site-recovery/api';
import type { ProgressRow } from '../cli/progress.ts';
import { paint, table } from '../cli/text.ts';
import type { Overview, Verdict, VmOverview } from './overview.ts';

const MOST_EXPLANATIONS = 10;

export function syncText({ sync }: VmOverview): string | undefined {
  if (!sync) return undefined;
  return `${sync.percent}%${sync.etaSeconds === undefined ? '' : `, ${formatDuration(sync.etaSeconds * 1000)} left`}`;
}

function verdictText({ canFailOver, reason }: Verdict): string {
  if (!canFailOver) return paint('red', reason ? `no (${reason})` : 'no');
  return reason === 'UnplannedOnly' ? paint('yellow', 'unplanned only') : paint('green', 'yes');
}

function tableRows(header: string[], rows: [string, ...(string | number | undefined)[]][]): ProgressRow[] {
  const [title = ''] = header;
  if (rows.length === 0) return [];
  const keys = ['/', '', ...rows.map(([name]) => name)];
  return ['', ...table(header, rows).split('\n')].map((text, index) => ({ key: `${title} ${keys[index]}`, text }));
}

function explanations({ zone, groups, virtualMachines }: Overview): ProgressRow[] {
  const troubled = [
    ...groups.map((group) => ({ ...group, name: `group ${group.name}` })),
    ...virtualMachines.map((vm) => ({ ...vm, name: vm.vm })).filter(({ sync }) => !sync),
  ].filter(({ canFailOver, message }) => !canFailOver && message);
  const rest = troubled.length - MOST_EXPLANATIONS;
  const rows = [
    ...zone.problems.map((text) => ({ key: text, text })),
    ...troubled.slice(0, MOST_EXPLANATIONS).map(({ name, message }) => ({ key: name, text: `${name}: ${message}` })),
    ...(rest > 0 ? [{ key: 'rest', text: `… and ${rest} more, which -o yaml shows` }] : []),
  ];
  return rows.length > 0 ? [{ key: 'explanations', text: '' }, ...rows] : [];
}

function keptRows({ keptClaims = [] }: Overview): ProgressRow[] {
  if (keptClaims.length === 0) return [];
  const text = `These may hold writes that exist nowhere else. Once you have checked one, delete it or remove its label ${LABELS.keptReplica}.`;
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

export function overviewRows(overview: Overview): ProgressRow[] {
  const { zone, groups, virtualMachines } = overview;
  const clusters = zone.clusters.map(({ name, reachable }) =>
    reachable === false ? paint('red', `${name} (unreachable)`) : name,
  );
  const phase = paint(zone.phase === 'Available' ? 'green' : 'yellow', zone.phase);
  return [
    { key: 'zone', text: `Zone ${paint('bold', zone.name)} is ${phase}, between ${clusters.join(' and ')}` },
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
    ...(virtualMachines.length > 0
      ? []
      : [{ key: 'none', text: 'No VM is protected yet: see tsrctl protect --help.' }]),
    ...mobilityRows(overview),
    ...keptRows(overview),
    ...explanations(overview),
  ];
}
