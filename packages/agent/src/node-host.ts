export interface CommandResult {
  exitCode: number;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  timeoutMs?: number;
  /** Its standard input. */
  input?: string;
}

/** Everything that the agent does to its node. Commands are argument lists, and never pass through a shell. */
export interface NodeHost {
  /** Resolves whatever the exit code. Rejects if the command cannot start or outlives its deadline. */
  run(command: string, args: readonly string[], options?: RunOptions): Promise<CommandResult>;
  /** Delivers standard output line by line, and resolves when the command ends or the signal aborts it. */
  stream(command: string, args: readonly string[], onLine: (line: string) => void, signal: AbortSignal): Promise<void>;
  /** Resolves to undefined when there is no such file. */
  readFile(path: string): Promise<string | undefined>;
  /** Atomic, durable once resolved, and private to root. Creates missing folders. */
  writeFile(path: string, content: string): Promise<void>;
}
