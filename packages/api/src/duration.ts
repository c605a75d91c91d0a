const MILLISECONDS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy;
const LONGEST_MS = 2 ** 63 / 1e6;

/** The milliseconds in a Go duration such as `1m30s`, or undefined if Go would refuse it. */
export function parseDuration(duration: string): number | undefined {
  const unsigned = duration.replace(/^[+-]/, '');
  if (unsigned === '0') return 0;
  let total = 0;
  let consumed = 0;
  for (const [term, amount, unit = ''] of unsigned.matchAll(TERM)) {
    total += Number(amount) * (MILLISECONDS[unit] ?? NaN);
    consumed += term.length;
  }
  if (consumed === 0 || consumed < unsigned.length || total > LONGEST_MS) return undefined;
  return duration.startsWith('-') ? -total : total;
}

/** A Go duration, to a tenth of a second. */
export function formatDuration(milliseconds: number): string {
  const tenths = Math.round(Math.max(0, milliseconds) / 100);
  const [hours, minutes] = [Math.floor(tenths / 36_000), Math.floor(tenths / 600) % 60];
  return `${hours ? `${hours}h` : ''}${hours || minutes ? `${minutes}m` : ''}${(tenths % 600) / 10}s`;
}
