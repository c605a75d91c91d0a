import type { CutTarget } from './controls.ts';
import type { LabSite } from './lab-cluster.ts';
import { reportNode } from './nodes.ts';
import { waitFor } from './wait-for.ts';

const nodesOf = ({ machines, view }: LabSite): string[] =>
  machines.nodes.filter(({ site }) => site === view.name).map(({ name }) => name);

/** Cuts and losses of power. They overlap: a path is open only while nothing closes it. */
export class Outages {
  private readonly cuts = new Set<string>();

  constructor(private readonly sites: ReadonlyMap<string, LabSite>) {}

  async setCut(target: CutTarget, isCut: boolean): Promise<void> {
    this.cuts[isCut ? 'add' : 'delete'](target);
    this.updateRoutes();
    const isLinkCut = ['link', 'cluster1', 'cluster2'].some((cut) => this.cuts.has(cut));
    await this.sites.get('cluster1')?.machines.setLink(!isLinkCut);
  }

  siteOf(nodeOrSite: string): LabSite {
    const site =
      this.sites.get(nodeOrSite) ?? [...this.sites.values()].find((each) => nodesOf(each).includes(nodeOrSite));
    if (!site) throw new Error(`The lab has no node or site ${nodeOrSite}`);
    return site;
  }

  async setPower(nodeOrSite: string, on: boolean): Promise<void> {
    const site = this.siteOf(nodeOrSite);
    const { machines, kubelet, kubevirt, view } = site;
    const isWholeSite = nodeOrSite === view.name;
    const nodes = (isWholeSite ? nodesOf(site) : [nodeOrSite]).filter((node) => machines.isPoweredOn(node) !== on);
    if (isWholeSite) this.cuts[on ? 'delete' : 'add'](`power-${view.name}`);
    this.updateRoutes();
    const switching = nodes.map(async (node) => {
      if (on) await machines.powerOn(node).then(() => kubelet.powerOn(node));
      else await Promise.all([kubelet.powerOff(node), machines.powerOff(node)]);
      kubevirt.powerChanged(node);
      // A site that is off has no control plane to notice.
      if (on || !isWholeSite)
        await waitFor(`${node}'s condition`, () => reportNode(view.client, node, on).then(() => true));
    });
    await Promise.all(switching);
  }

  private updateRoutes(): void {
    for (const [name, { route }] of this.sites) {
      route.setOpen(![name, `power-${name}`, 'manager'].some((cut) => this.cuts.has(cut)));
    }
  }
}
