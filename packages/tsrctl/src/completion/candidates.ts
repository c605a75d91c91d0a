import type { Command, Option } from 'commander';

/** What may follow these words, of which the last is still being typed. With none, the shell offers files. */
export function candidates(tsrctl: Command, words: string[]): string[] {
  const help = tsrctl.createHelp();
  const typing = words.at(-1) ?? '';
  let command = tsrctl;
  let options = help.visibleOptions(tsrctl);
  let awaitingValue: Option | undefined;
  for (const word of words.slice(0, -1)) {
    const subcommand = awaitingValue ? undefined : command.commands.find((candidate) => candidate.name() === word);
    awaitingValue = options.find(({ long, short, required }) => required && (word === long || word === short));
    if (!subcommand) continue;
    command = subcommand;
    options = [...options, ...help.visibleOptions(subcommand)];
  }

  const positional = [
    ...help.visibleCommands(command).map((subcommand) => subcommand.name()),
    ...command.registeredArguments.flatMap(({ argChoices = [] }) => argChoices),
  ];
  const unbound = typing.startsWith('-') ? options.flatMap(({ long }) => long ?? []) : positional;
  return [...new Set(awaitingValue ? awaitingValue.argChoices : unbound)].filter((word) => word.startsWith(typing));
}
