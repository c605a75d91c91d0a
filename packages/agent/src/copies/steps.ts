import type { Problem } from '@site-recovery/api';
import type { Step } from '@site-recovery/arbitration';
import { errorMessage, type Logger } from '@site-recovery/kube';
import { NodeProblem } from '../node/run.ts';
import type { Pacing } from './pacing.ts';

const REFUSED_CONNECTION: Problem = {
  reason: 'ConnectionRefused',
  message:
    "DRBD drops the connection as soon as it is made: the copies' data, sizes or peer keys disagree, or a node's usermode_helper is not disabled. The node's kernel log has the cause.",
};

/** These can succeed and leave things as they were. They are paced as failures until the node shows their effect. */
function problemIfRepeated(step: string): Problem | undefined {
  if (step === 'connect') return REFUSED_CONNECTION;
  if (!/^(attach|grow|resume|point|import)/.test(step)) return undefined;
  return { reason: 'CommandFailed', message: `The node does not keep to "${step}". Its kernel log has the cause.` };
}

/** Runs a step's operations, and resolves to whether all of them succeeded. */
export async function attempt(
  { name: step, operations }: Step,
  run: () => Promise<void>,
  { pacing, log, seq }: { pacing: Pacing; log: Logger; seq?: number },
): Promise<boolean> {
  try {
    await run();
  } catch (error) {
    const problem = {
      reason: error instanceof NodeProblem ? error.reason : 'CommandFailed',
      message: errorMessage(error),
    };
    if (pacing.failed(step, problem, Date.now())) log.warn({ step, ...problem }, 'a step failed');
    return false;
  }
  log.info({ step, seq }, 'took a step');
  const repeated = problemIfRepeated(step);
  if (repeated) pacing.failed(step, repeated, Date.now());
  else pacing.forget(step);
  if (operations.some((operation) => operation.do === 'disconnect')) pacing.forget('connect');
  return true;
}
