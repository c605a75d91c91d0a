/** For `command.addHelpText('after', …)`: command lines, each under what it does. */
export const examples = (lines: Record<string, string>): string =>
  `\nExamples:\n${Object.entries(lines)
    .map(([purpose, line]) => `  # ${purpose}\n  ${line}`)
    .join('\n\n')}`;
