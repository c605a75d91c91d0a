// What must hold at every moment of an upgrade or a change of settings.
import { errorMessage, pause } from '@site-recovery/kube';
import { ZONE_NAMESPACE, type Manifest, type RunningLab } from '../../harness/standalone.ts';
import { EMPTY_NAMESPACE, failover, hook, ofGroup, zone } from '../admission/objects.ts';
import { senderTo } from '../admission/sender.ts';

const INTERVAL_MS = 150;

interface Trial {
  object: Manifest;
  isValid: boolean;
}

export interface ProbeResult {
  writes: number;
  /** Each wrong answer, with its time. */
  faults: string[];
}

/** Each passes the CRD's schema, so only a webhook can refuse it. `group` is a protected group on cluster1. */
const trialsOf = (group: string, otherZones: string[]): Trial[] => [
  { isValid: true, object: zone() },
  { isValid: false, object: hook({}, { namespace: EMPTY_NAMESPACE }) },
  { isValid: true, object: failover(ofGroup(group)) },
  ...otherZones.map((namespace) => ({ isValid: true, object: hook({}, { namespace }) })),
  ...[ZONE_NAMESPACE, ...otherZones].map((namespace) => ({
    isValid: false,
    object: failover(ofGroup('no-such-group'), { namespace }),
  })),
];

/** Sends dry runs to the operator's webhooks and to each manager's. EMPTY_NAMESPACE must exist. */
export class AdmissionProbe {
  private readonly trials: Trial[];

  constructor(
    private readonly lab: RunningLab,
    group: string,
    otherZones: string[] = [],
  ) {
    this.trials = trialsOf(group, otherZones);
  }

  /** Sends each trial once. */
  async faults(): Promise<string[]> {
    return (await Promise.all(this.trials.map((trial) => this.faultOf(trial)))).flatMap((fault) => fault ?? []);
  }

  /** Sends them over and over for as long as `change` takes. */
  async during(change: () => Promise<unknown>): Promise<ProbeResult> {
    const result: ProbeResult = { writes: 0, faults: [] };
    const done = new AbortController();
    const probe = async (): Promise<void> => {
      for (; !done.signal.aborted; await pause(INTERVAL_MS, done.signal)) {
        result.faults.push(...(await this.faults()));
        result.writes += this.trials.length;
      }
    };
    await Promise.all([probe(), change().finally(() => done.abort())]);
    return result;
  }

  private async faultOf({ object, isValid }: Trial): Promise<string | undefined> {
    const answer = await senderTo(this.lab)
      .tryOut(object)
      .then(() => 'admitted', errorMessage);
    if (isValid ? answer === 'admitted' : answer.includes('denied the request')) return undefined;
    const what = `${isValid ? 'a valid' : 'an invalid'} ${object.kind} in ${object.metadata.namespace}`;
    return `${new Date().toISOString()} ${what}: ${answer}`;
  }
}
