import type { ProgramProcess } from '../lab/controls.ts';

export interface Sample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

const METRICS_PORT = 8081;

/** What a control plane's /metrics serves now. */
export async function scrape({ address }: ProgramProcess): Promise<Sample[]> {
  const text = await (await fetch(`http://${address}:${METRICS_PORT}/metrics`)).text();
  return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name = '', labels = '', value]) => ({
    name,
    labels: Object.fromEntries(
      [...labels.matchAll(/(\w+)="((?:\\.|[^"])*)"/g)].map(([, key = '', text = '']) => [key, text]),
    ),
    value: Number(value),
  }));
}
