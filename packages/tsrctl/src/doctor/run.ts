import { parseDuration } from '@site-recovery/api';
import { CliError, EXIT } from '../cli/errors.ts';
import { Output } from '../cli/output.ts';
import { count, paint } from '../cli/text.ts';
import { connect, type GlobalOptions } from '../connect.ts';
import { Examination } from './examination.ts';
import { FIXES } from './findings.ts';
import { gather } from './gather.ts';

export interface DoctorOptions extends GlobalOptions {
  gather?: string;
  stuckAfter: string;
}

const MOST_FINDINGS_SHOWN = 40;

export async function doctor(options: DoctorOptions): Promise<void> {
  const output = new Output(options);
  const stuckAfterMs = parseDuration(options.stuckAfter) ?? -1;
  if (stuckAfterMs < 0) {
    const message = `--stuck-after must be a duration such as 90s or 5m, not ${JSON.stringify(options.stuckAfter)}`;
    throw new CliError(message, undefined, EXIT.couldNotRun);
  }
  const examination = new Examination(connect(options).client, stuckAfterMs);
  await examination.run(options.namespace);
  const { skipped, servers } = examination;
  const findings = examination.findings.map((finding) => ({ ...finding, fix: FIXES[finding.cause] }));
  const hidden = findings.length - MOST_FINDINGS_SHOWN;
  const total = `${findings.length > 0 ? count(findings.length, 'problem') : 'No problem'} found`;
  const paragraphs = [
    ...findings
      .slice(0, MOST_FINDINGS_SHOWN)
      .map(({ cause, subject, message, fix }) => `${paint('red', cause)}: ${subject}\n  ${message}\n  Fix: ${fix}`),
    ...(hidden > 0 ? [`… and ${hidden} more. Add -o yaml to see all.`] : []),
    ...skipped.map(({ subject, reason }) => `${paint('yellow', 'Not checked')}: ${subject}\n  ${reason}`),
    skipped.length > 0 ? `${total}, and ${count(skipped.length, 'check')} could not run.` : `${total}.`,
  ];
  output.result({ findings, skipped }, paragraphs.join('\n\n'));
  if (findings.length > 0) process.exitCode = EXIT.failed;
  if (!options.gather) return;
  await gather(options.gather, { findings, skipped }, servers);
  output.say(`Wrote ${options.gather}`);
}
