// The rules for a node that runs the VM, and reaches its disks through another.
import type { DrbdResource, Visit, Visitor } from '@site-recovery/api';
import type { Step } from '../copy/step.ts';
import { liveVisits, type Access, type FrontendDevice } from './paths.ts';

export interface VisitorFacts extends Access {
  /** Absent once the DRBDResource has gone. */
  spec: DrbdResource['spec'] | undefined;
  tenure: string | undefined;
  /** The copy's node, unless it is this one. */
  server?: { address: string; exports: string[]; frozen?: boolean };
}

const volumesOf = ({ spec }: VisitorFacts): number[] =>
  spec?.volumes.flatMap(({ number, attach }) => (attach ? number : [])) ?? [];

function ownVisit(facts: VisitorFacts): Visit | undefined {
  const { spec, node, tenure } = facts;
  const isActive = spec?.record !== undefined && spec.record.active === spec.site;
  return isActive ? liveVisits(facts, tenure).find((visit) => visit.node === node) : undefined;
}

/** Where this node's visit is served just now. */
function servedAt(facts: VisitorFacts): { visit: string; address: string } | undefined {
  const { server } = facts;
  const visit = ownVisit(facts)?.id;
  return visit && server?.exports.includes(visit) ? { visit, address: server.address } : undefined;
}

/** Its I/O falls back into the device, which sends it again when it is given another source. */
function dropImports(facts: VisitorFacts): Step[] {
  const wanted = servedAt(facts);
  return facts.paths.imports
    .filter(({ visit, address }) => visit !== wanted?.visit || address !== wanted.address)
    .map(({ visit }) => ({ name: 'dropImport', operations: [{ do: 'dropImport', visit }] }));
}

/** The writes that wait in such a device must never reach a disk that another run of the VM has had since. */
function abandonDevices(facts: VisitorFacts): Step[] {
  const own = ownVisit(facts);
  const isWanted = ({ visit, number }: FrontendDevice): boolean =>
    own !== undefined && visit === own.id && volumesOf(facts).includes(number);
  return facts.paths.devices
    .filter((device) => device.source !== 'copy' && !isWanted(device))
    .map(({ number: volume }) => ({ name: `abandon ${volume}`, operations: [{ do: 'abandonDevice', volume }] }));
}

export const endVisit = (facts: VisitorFacts): Step[] => [...dropImports(facts), ...abandonDevices(facts)];

export const leadsTo = (device: FrontendDevice | undefined, source: string, sizeBytes: number): boolean =>
  device?.source === source && device.sizeBytes >= sizeBytes && device.isLinked && !device.isBroken;

function beginVisit(facts: VisitorFacts): Step[] {
  const { devices, imports } = facts.paths;
  const served = servedAt(facts);
  if (!served || endVisit(facts).length > 0 || devices.some(({ source }) => source === 'copy')) return [];
  // A write that timed out is still held there. Sent again now, it could be overtaken and land after a later one.
  if (facts.server?.frozen) return [];
  const [own] = imports;
  if (!own) return [{ name: 'import', operations: [{ do: 'startImport', ...served }] }];
  const deviceOf = (volume: number): FrontendDevice | undefined => devices.find(({ number }) => number === volume);
  return own.volumes
    .filter(
      ({ number, sizeBytes }) => volumesOf(facts).includes(number) && !leadsTo(deviceOf(number), 'import', sizeBytes),
    )
    .map(({ number: volume, sizeBytes }) => ({
      name: `point ${volume}`,
      operations: [{ do: 'pointAtImport', volume, sizeBytes, visit: served.visit }],
    }));
}

export const nextVisitorStep = (facts: VisitorFacts, isResting: (step: string) => boolean): Step | undefined =>
  [...endVisit(facts), ...beginVisit(facts)].find(({ name }) => !isResting(name));

function stateOf(facts: VisitorFacts, { ended }: Visit): Visitor['state'] {
  const { devices, imports } = facts.paths;
  if (ended) return devices.length + imports.length === 0 ? 'Closed' : 'Waiting';
  const allLeadTo = (source: string): boolean =>
    volumesOf(facts).every((volume) =>
      devices.some((device) => device.number === volume && leadsTo(device, source, 0)),
    );
  if (allLeadTo('copy')) return 'Local';
  return allLeadTo('import') ? 'Remote' : 'Waiting';
}

/** What this node says of its visit, if it has one. It never has two. */
export function visitorReportOf(facts: VisitorFacts): { visit: string; report: Visitor } | undefined {
  const visit = facts.visits?.find(({ node }) => node === facts.node);
  const volumes = facts.paths.devices.map(({ number, sizeBytes }) => ({ number, sizeBytes }));
  return visit && { visit: visit.id, report: { state: stateOf(facts, visit), volumes } };
}
