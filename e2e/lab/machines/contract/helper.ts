import { expect } from '@jest/globals';
import type { NodeHost } from '@site-recovery/agent';
import { inSync, type Cases } from './cases.ts';
import { eventually } from './copy.ts';

export async function setUsermodeHelper(host: NodeHost, helper: string): Promise<void> {
  const draft = '/var/lib/contract/helper';
  await host.writeFile(draft, helper);
  const operands = [`if=${draft}`, 'of=/sys/module/drbd/parameters/usermode_helper'];
  expect(await host.run('dd', operands)).toMatchObject({ exitCode: 0 });
}

export const whenTheHelperIsDrbdadm: Cases = {
  async 'a resync drops the connection, since drbdadm does not know the resource'({ a, b, faultBegins, faultEnds }) {
    await Promise.all([a.create(), b.create()]);
    await a.setup('primary', '--force');
    await (await a.startGuest()).stop();
    await faultBegins();
    await Promise.all([a.connect(), b.connect()]);
    await eventually(async () =>
      expect([(await a.state()).connection, (await b.state()).connection]).toContain('StandAlone'),
    );
    await b.is({ disk: 'Inconsistent' });
    for (const copy of [a, b]) await copy.tryAdm('disconnect', '--force', copy.name);
    await faultEnds();
    await Promise.all([a.connect(), b.connect()]);
    await inSync(a, b);
  },
};
