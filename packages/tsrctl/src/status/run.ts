import { bySeniority, protectionGroups, protectionRequests, protectionZones } from '@site-recovery/api';
import { Cache } from '@site-recovery/kube';
import { CliError } from '../cli/errors.ts';
import { follow } from '../cli/follow.ts';
import { Output } from '../cli/output.ts';
import { connect, type GlobalOptions, type Session } from '../connect.ts';
import { readZone } from '../zone.ts';
import { overviewOf } from './overview.ts';
import { overviewRows } from './render.ts';

export interface StatusOptions extends GlobalOptions {
  watch?: boolean;
}

function watchStatus({ client, namespace }: Session, output: Output, options: StatusOptions): Promise<never> {
  const zones = new Cache(client, protectionZones, { namespace });
  const groups = new Cache(client, protectionGroups, { namespace });
  const requests = new Cache(client, protectionRequests, { namespace });
  const caches = [zones, groups, requests];
  const progress = output.progress();
  let hasChanged = true;
  let shown = '';
  for (const cache of caches) cache.onChange(() => (hasChanged = true));
  return follow<never>({ caches, output }, () => {
    if (!hasChanged) return;
    hasChanged = false;
    const [zone] = zones.list().sort(bySeniority);
    if (!zone) throw new CliError(`the ProtectionZone in "${namespace}" was deleted`);
    const overview = overviewOf(zone, groups.list(), requests.list());
    if (JSON.stringify(overview) === shown) return;
    shown = JSON.stringify(overview);
    if (options.output) output.result(overview);
    else progress.update(overviewRows(overview));
  });
}

export async function showStatus(options: StatusOptions): Promise<void> {
  const session = connect(options);
  const { client, namespace } = session;
  const output = new Output(options);
  // A watch reads these first too, since its caches would retry for ever where a permission is missing.
  const overview = overviewOf(
    await readZone(session),
    await client.list(protectionGroups, { namespace }),
    await client.list(protectionRequests, { namespace }),
  );
  if (options.watch) return watchStatus(session, output, options);
  const lines = overviewRows(overview).map(({ text }) => text);
  output.result(overview, lines.join('\n'));
}
