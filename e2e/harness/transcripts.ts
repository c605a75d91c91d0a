import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from '@jest/globals';
import { run } from '../lab/commands.ts';
import { CHECKOUT } from '../lab/layout.ts';
import type { RunningLab } from './running-lab.ts';

const squeeze = (text: string): string => text.replace(/\s+/g, ' ').trim();

/** In a shown line, `…` stands for any text. */
const patternOf = (line: string): RegExp =>
  new RegExp(
    line
      .split('…')
      .map((part) => squeeze(part).replace(/[.*+?^${}()|[\]\\]/g, '\\$&'))
      .join('.*'),
  );

/** Runs the `console` blocks of a page under docs/, and checks that each command prints the lines shown under it. */
export class Transcripts {
  /** By `###` heading. */
  private readonly unrun = new Map<string, string>();

  constructor(
    private readonly lab: RunningLab,
    page: string,
    ...chapters: string[]
  ) {
    const text = readFileSync(join(CHECKOUT, 'docs', page), 'utf8');
    const chosen = text.split(/^## /m).filter((chapter) => chapters.some((title) => chapter.startsWith(`${title}\n`)));
    for (const section of chosen.flatMap((chapter) => chapter.split(/^### /m))) {
      const blocks = [...section.matchAll(/^```console\n(.*?)^```/gms)].map(([, block]) => block);
      if (blocks.length > 0) this.unrun.set(section.slice(0, section.indexOf('\n')), blocks.join(''));
    }
  }

  get headingsNotRun(): string[] {
    return [...this.unrun.keys()];
  }

  async run(heading: string): Promise<void> {
    const transcript = this.unrun.get(heading);
    if (!transcript) throw new Error(`There is no example under "${heading}"`);
    this.unrun.delete(heading);
    for (const step of transcript.split(/^\$ /m).slice(1)) {
      const [command = '', ...shown] = step.trim().split('\n');
      const printed = squeeze(await this.execute(command));
      for (const line of shown) expect(printed).toMatch(patternOf(line));
    }
  }

  /** The manager cluster is the current context, and each site is a context of its name. */
  private async execute(pipeline: string): Promise<string> {
    const { manager, cluster1, cluster2, layout } = this.lab;
    const kubeconfigs = [manager.kubeconfig, cluster1.routedKubeconfig, cluster2.routedKubeconfig];
    const env = { KUBECONFIG: kubeconfigs.join(delimiter), KUBECACHEDIR: layout.kubectlCache };
    let input = '';
    for (const command of pipeline.split(' | ')) {
      const [name = '', ...args] = command.split(' ');
      const program = name === 'kubectl' || name === 'tsrctl' ? layout.tool(name) : name;
      const { stdout, stderr } = await run(program, args, { env, input, cwd: CHECKOUT });
      input = stdout + stderr;
    }
    return input;
  }
}
