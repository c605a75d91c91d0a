import { writeFile } from 'node:fs/promises';
import { API_GROUP, failoverRequests, isInFlight, rpoEvents, testFailovers, type AnyKind } from '@site-recovery/api';
import { errorMessage } from '@site-recovery/kube';
import { CliError, EXIT } from '../cli/errors.ts';
import { Output } from '../cli/output.ts';
import { connect, type GlobalOptions, type Session } from '../connect.ts';
import { drillAccount, failoverAccount, type Account } from './account.ts';
import { page } from './page.ts';

export interface ReportOptions extends GlobalOptions {
  file?: string;
}

/** As kubectl spells a kind. */
const isNamedBy = ({ kind, plural, shortNames }: AnyKind, word: string): boolean =>
  [kind.toLowerCase(), plural, ...shortNames].includes(word.toLowerCase().replace(`.${API_GROUP}`, ''));

async function readAccount({ client, namespace }: Session, argument: string): Promise<Account> {
  const slash = argument.indexOf('/');
  const [word, name] = [slash < 0 ? undefined : argument.slice(0, slash), argument.slice(slash + 1)];
  const [asFailover, asDrill] = [failoverRequests, testFailovers].map(
    (kind) => word === undefined || isNamedBy(kind, word),
  );
  if (!asFailover && !asDrill) {
    throw new CliError(`"${word}" is not a kind that has a report`, 'Use fr/NAME or tfo/NAME.', EXIT.couldNotRun);
  }
  const failover = asFailover ? await client.get(failoverRequests, { namespace, name }) : undefined;
  const drill = asDrill ? await client.get(testFailovers, { namespace, name }) : undefined;
  if (failover && drill) {
    throw new CliError(
      `both a FailoverRequest and a TestFailover are named ${name}`,
      `Use fr/${name} or tfo/${name}.`,
      EXIT.couldNotRun,
    );
  }
  if (failover) return failoverAccount(failover, await client.list(rpoEvents, { namespace }), Date.now());
  if (drill) return drillAccount(drill, await client.list(rpoEvents, { namespace }), Date.now());
  throw new CliError(
    `there is no failover or drill ${argument} in namespace ${namespace}`,
    `List them with: oc get fr,tfo -n ${namespace}`,
  );
}

export async function report(argument: string, options: ReportOptions): Promise<void> {
  if (options.output && options.file === '-') {
    throw new CliError('-o and --file - both need standard output', 'Leave one of them out.', EXIT.couldNotRun);
  }
  const output = new Output(options);
  const session = connect(options);
  const account = await readAccount(session, argument).finally(() => session.client.close());
  if (isInFlight({ status: account })) output.warn(`${account.name} has not ended, so the report is not final`);
  if (options.file === '-') return void process.stdout.write(page(account));

  const file = options.file ?? (options.output ? undefined : `${account.name}.html`);
  if (file !== undefined) {
    await writeFile(file, page(account)).catch((error: unknown) => {
      throw new CliError(
        `cannot write ${file}: ${errorMessage(error)}`,
        'Choose another path with --file.',
        EXIT.couldNotRun,
      );
    });
    output.say(`Wrote ${file}`);
  }
  output.result(account);
}
