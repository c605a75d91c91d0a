import { Argument, type Command } from 'commander';
import { examples } from '../cli/help.ts';
import { candidates } from './candidates.ts';

// Each script asks tsrctl itself, so that it stays right after an upgrade.
const SCRIPTS = {
  bash: `_tsrctl() {
  local IFS=$'\\n'
  COMPREPLY=($(tsrctl __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _tsrctl tsrctl`,
  zsh: `#compdef tsrctl
_tsrctl() {
  local -a found
  found=(\${(f)"$(tsrctl __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _tsrctl tsrctl`,
  fish: `function __tsrctl_complete
  set -l typing (commandline -ct)
  set -l found (tsrctl __complete -- (commandline -opc)[2..] "$typing" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$typing"; end
end
complete -c tsrctl -f -a '(__tsrctl_complete)'`,
};

export function addCompletion(tsrctl: Command): void {
  tsrctl
    .command('completion')
    .description('print a shell completion script')
    .addArgument(new Argument('<shell>', 'your shell').choices(Object.keys(SCRIPTS)))
    .addHelpText(
      'after',
      examples({
        'In ~/.bashrc': 'source <(tsrctl completion bash)',
        'In ~/.zshrc, after compinit': 'source <(tsrctl completion zsh)',
        'For fish': 'tsrctl completion fish > ~/.config/fish/completions/tsrctl.fish',
      }),
    )
    .action((shell: keyof typeof SCRIPTS) => console.log(SCRIPTS[shell]));

  tsrctl
    .command('__complete', { hidden: true })
    .argument('[words...]')
    .action((words: string[]) => {
      for (const word of candidates(tsrctl, words)) console.log(word);
    });
}
