import type { CommandResult, NodeHost } from '@site-recovery/agent';

/** The last is what drbdadm does when it gives up waiting for a command. */
export const MISHAPS = ['is killed before', 'is killed after', 'is wrongly told of a failure of'] as const;
export type Mishap = (typeof MISHAPS)[number];

const PROBE = /^(drbdsetup events2|ls|stat|grep|readlink|dmsetup (info|table|status)|blockdev|lsfd|losetup -n|uname) /;

/** Such as `drbdadm connect`. */
const verbOf = (command: string, args: readonly string[]): string => {
  const verb = { drbdsetup: args[0], drbdadm: args[2], drbdmeta: args[6], losetup: args[0] }[command];
  return verb ? `${command} ${verb}` : command;
};

/** Has a mishap strike each command line of a node the first time it is run, so a list gets one line further each try. */
export class Interrupter {
  readonly struckVerbs = new Set<string>();
  private readonly struckLines = new Set<string>();
  private readonly mishap: Mishap;
  private readonly target: RegExp;

  constructor(mishap: Mishap, target: RegExp) {
    this.mishap = mishap;
    this.target = target;
  }

  get strikes(): number {
    return this.struckLines.size;
  }

  /** Lines that have been struck will be again. */
  rearm(): void {
    this.struckLines.clear();
  }

  /** The node as one run of the agent has it. */
  lend(host: NodeHost): NodeHost {
    let isKilled = false;
    const whileAlive = async <T>(act: () => Promise<T>): Promise<T> => {
      if (isKilled) throw new Error('the agent has been killed');
      return act();
    };
    const run: NodeHost['run'] = async (command, args, options): Promise<CommandResult> => {
      const line = [command, ...args].join(' ').replace(/ set-gi .*/, ' set-gi');
      if (PROBE.test(line) || !this.target.test(line) || this.struckLines.has(line))
        return host.run(command, args, options);
      this.struckLines.add(line);
      this.struckVerbs.add(verbOf(command, args));
      if (this.mishap !== 'is killed before') await host.run(command, args, options);
      if (this.mishap === 'is wrongly told of a failure of') return { exitCode: 20, stdout: '', stderr: 'timed out' };
      isKilled = true;
      throw new Error('the agent has been killed');
    };
    return {
      run: (...call) => whileAlive(() => run(...call)),
      stream: (...call) => whileAlive(() => host.stream(...call)),
      readFile: (path) => whileAlive(() => host.readFile(path)),
      writeFile: (path, content) => whileAlive(() => host.writeFile(path, content)),
    };
  }
}
