import { specify } from '../cases.fixture.ts';
import { AT_REST, NO_RECORD, NOT_ACTIVE, ONE_DISK, SIZE, wanted } from '../copy/facts.fixture.ts';
import { device, HERE, THERE } from './paths.fixture.ts';
import { endVisit, nextVisitorStep, visitorReportOf, type VisitorFacts } from './visitor.ts';

const remote = (number, more = {}) => device(number, { source: 'import', visit: 'far', ...more });
const IMPORT = { visit: 'far', address: 'a', volumes: [0, 1].map((number) => ({ number, sizeBytes: SIZE })) };

/** The VM runs on node b, and node a serves it. */
const VISITING: VisitorFacts = {
  node: 'b',
  spec: AT_REST.spec,
  visits: [HERE, THERE],
  tenure: 'now',
  server: { address: 'a', exports: ['far'] },
  paths: { devices: [remote(0), remote(1)], imports: [IMPORT], exports: [], slotsAreSettled: true },
};

const devices = (...all) => ({ paths: { devices: all } });
const NO_IMPORT = { paths: { imports: [] } };
const ENDED = { visits: [{ ...THERE, ended: true }] };
const step = (name, operation) => ({ name, operations: [operation] });

const DROP = step('dropImport', { do: 'dropImport', visit: 'far' });
const abandon = (volume) => step(`abandon ${volume}`, { do: 'abandonDevice', volume });
const EVERYTHING = [DROP, abandon(0), abandon(1)];
specify('endVisit', VISITING, endVisit, {
  gives: [],
  evenIf: { "a device is the copy's own": devices(device(0)) },
  but: {
    'the copy is between nodes': [{ server: undefined }, [DROP]],
    'the export has stopped': [{ server: { exports: [] } }, [DROP]],
    'the copy is at another address': [{ server: { address: 'c' } }, [DROP]],
    'the visit has ended': [ENDED, EVERYTHING],
    'the tenure has changed': [{ tenure: 'later' }, EVERYTHING],
    'the site is not active': [NOT_ACTIVE, EVERYTHING],
    'there is no record': [NO_RECORD, EVERYTHING],
    'the DRBDResource has gone': [{ spec: undefined }, EVERYTHING],
    'another pod has the visit': [{ visits: [{ ...THERE, id: 'new' }], server: { exports: ['new'] } }, EVERYTHING],
    'a disk has been removed': [ONE_DISK, [abandon(1)]],
    'a disk is off DRBD': [wanted({ attach: false }), [abandon(1)]],
  },
});

const point = (volume) => step(`point ${volume}`, { do: 'pointAtImport', volume, sizeBytes: SIZE, visit: 'far' });
specify('nextVisitorStep', VISITING, (facts) => nextVisitorStep(facts, (name) => name.startsWith('abandon')), {
  given: [devices(remote(0))],
  gives: point(1),
  evenIf: {
    'its device is too small': devices(remote(0), remote(1, { sizeBytes: SIZE - 1 })),
    'its device has lost its source': devices(remote(0), remote(1, { source: 'nothing' })),
  },
  but: {
    'it is not connected': [NO_IMPORT, step('import', { do: 'startImport', visit: 'far', address: 'a' })],
    'the export has stopped': [{ server: { exports: [] } }, DROP],
  },
  unless: {
    'all devices are there': devices(remote(0), remote(1)),
    'the copy is frozen': { server: { frozen: true } },
    'it is not served yet': [NO_IMPORT, { server: { exports: ['near'] } }],
    'the disk has been removed': ONE_DISK,
    "an earlier visit's device is still there": devices(remote(0, { visit: 'old' })),
    'a device of a copy that was here is still there': devices(remote(0), device(1)),
  },
});

const report = (state, ...numbers) => ({
  visit: 'far',
  report: { state, volumes: numbers.map((number) => ({ number, sizeBytes: SIZE })) },
});
specify('visitorReportOf', VISITING, visitorReportOf, {
  gives: report('Remote', 0, 1),
  but: {
    'there is one disk': [ONE_DISK, devices(remote(0)), report('Remote', 0)],
    'a device is missing': [devices(remote(0)), report('Waiting', 0)],
    'one device leads to the copy': [devices(remote(0), device(1)), report('Waiting', 0, 1)],
    'both do': [devices(device(0), device(1)), report('Local', 0, 1)],
    'the DRBDResource has gone': [{ spec: undefined }, devices(), report('Local')],
    'it has ended': [ENDED, report('Waiting', 0, 1)],
    'it has ended, and only the import is left': [ENDED, devices(), report('Waiting')],
    'it has ended, and one of each is left': [ENDED, devices(remote(0)), report('Waiting', 0)],
    'it has ended, and nothing is left': [ENDED, devices(), NO_IMPORT, report('Closed')],
  },
  unless: { 'the visit is on another node': { visits: [HERE] }, 'there are none': { visits: undefined } },
});
