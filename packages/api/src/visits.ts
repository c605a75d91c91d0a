// How a VM reaches its disks from another node than its copy's.
import { flag, integer, list, mapOf, object, oneOf, optional, text, type Static } from './schema.ts';

/** In rising order. A protection only ever moves up. */
export const MOBILITIES = ['AnyNode', 'Migratable'] as const;
export type Mobility = (typeof MOBILITIES)[number];

/** Where a copy's node serves its disks to the site's other nodes. OpenShift keeps 9000 to 9999 open between nodes. */
export const EXPORT_PORT = 9944;

const visit = object("One launcher pod's leave to have the VM's disks open on its node.", {
  id: text("The pod's UID."),
  node: text("The pod's node."),
  tenure: text("The copy's tenure when the visit began. Under any other it is void."),
  arriving: optional(flag('The pod is the target of a migration, and the guest has yet to run in it.')),
  ended: optional(flag("The leave is withdrawn. The entry stays until the node's agent has closed its devices.")),
});
export type Visit = Static<typeof visit>;

const visitor = object('What the agent on the visited node says.', {
  state: oneOf('Where its devices lead: nowhere yet, to another node, to DRBD on this node, or nowhere any more.', [
    'Waiting',
    'Remote',
    'Local',
    'Closed',
  ]),
  volumes: list(
    'Its devices.',
    object('One device.', { number: integer('The DRBD volume number.'), sizeBytes: integer('Its size.') }),
  ),
  problem: optional(text('Why the agent cannot go on.')),
});
export type Visitor = Static<typeof visitor>;

/** The part of a DRBDResource's status that is about the VM's way to its disks. */
export const visitStatusFields = {
  mobility: optional(oneOf("What the frontends are made for. It follows the spec's while no VMI runs.", MOBILITIES)),
  converting: optional(flag('The frontends are being made anew for it, and the VM may not start.')),
  visits: optional(
    list("Who may have the disks open, oldest first. While it is absent, that is any pod on the copy's node.", visit),
  ),
  visitReports: optional(mapOf("By visit. Each node's agent writes its own.", visitor)),
};

/** The condition that a DRBDResource, and then its request, has for as long as the VM is on another node. */
export const AWAY_FROM_VM = 'CopyAwayFromVM';
