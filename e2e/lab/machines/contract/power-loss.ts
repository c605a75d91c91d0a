import { expect } from '@jest/globals';
import { expectWritesOn, inSync, replicate, type Cases } from './cases.ts';
import { IN_SYNC } from './copy.ts';

export const whenANodeLosesPower: Cases = {
  async 'the peer of a killed Primary has every acknowledged write, and resyncs it'(stage) {
    const { machines, a, b, faultBegins, faultEnds } = stage;
    await replicate(a, b);
    const guest = await a.startGuest();
    await faultBegins();
    expect(await guest.ended).toBe('power-off');
    await expect(a.state()).rejects.toThrow('powered off');
    await b.disconnect('--force');
    await b.becomes({ connection: 'StandAlone', disk: 'UpToDate' });
    await b.promoteAlone();
    await b.is({ role: 'Primary', suspended: 'no' });
    await (await b.startGuest()).stop();
    expect(await machines.auditVm(a.name)).toMatchObject({ lost: 0, dualWriters: 0 });

    await faultEnds();
    expect(await a.state()).toEqual({});
    await a.reattach();
    await a.is({ role: 'Secondary', disk: 'Consistent' });
    await Promise.all([a.connect(), b.connect()]);
    await inSync(a, b);
    await expectWritesOn(b);
  },

  async 'a rebooted Primary is Consistent, and is promoted alone only with fencing off'(stage) {
    const { machines, a, b, faultBegins, faultEnds } = stage;
    await replicate(a, b);
    await a.startGuest();
    await faultBegins();
    await b.becomes({ connection: 'Connecting' });
    await faultEnds();
    await a.reattach();
    expect(await a.refusal('primary')).toBe(-2);
    await a.setFencing('resource-and-stonith');
    expect(await a.refusal('primary')).toBe(a.major === 8 ? -2 : -7);
    await a.promoteAlone();
    await a.is({ role: 'Primary', disk: 'UpToDate', suspended: 'no' });
    await (await a.startGuest()).stop();
    await a.connect();
    await inSync(a, b);
    await expectWritesOn(a);
    expect((await machines.auditVm(a.name)).lost).toBe(0);
  },

  async 'a Primary stays frozen until its rebooted Secondary is back'({ a, b, faultBegins, faultEnds }) {
    await replicate(b, a);
    const guest = await b.startGuest();
    await faultBegins();
    await b.becomes({ suspended: 'fencing' });
    await faultEnds();
    await a.reattach();
    await a.connect();
    await b.becomes({ ...IN_SYNC, suspended: 'no' });
    await b.writes();
    await guest.stop();
    await expectWritesOn(b);
  },

  async 'files under /var/lib outlive the boot, and links under /dev do not'({ a, faultBegins, faultEnds }) {
    await a.host.writeFile('/var/lib/contract/kept', 'text');
    await a.must('ln', '-sfn', '/var/lib/contract/kept', '/dev/link');
    expect(await a.host.readFile('/dev/link')).toBe('text');
    await faultBegins();
    await faultEnds();
    expect(await a.host.readFile('/var/lib/contract/kept')).toBe('text');
    expect(await a.host.readFile('/dev/link')).toBeUndefined();
  },
};
