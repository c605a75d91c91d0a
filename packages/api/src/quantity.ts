const QUANTITY = /^([+-]?(?:\d+\.?\d*|\.\d+))(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d+))?$/;
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** The value of a Kubernetes quantity such as `128Mi`, `0.5G` or `1e9`, or undefined if it is not one. */
export function parseQuantity(quantity: string | number | undefined): number | undefined {
  if (typeof quantity !== 'string') return quantity;
  const [, digits, binary, decimal = '', exponent] = QUANTITY.exec(quantity.trim()) ?? [];
  if (digits === undefined) return undefined;
  if (binary) return Number(digits) * 1024 ** ('KMGTPE'.indexOf(binary) + 1);
  return Number(`${digits}e${exponent ?? DECIMAL_EXPONENTS[decimal] ?? 0}`);
}

/** Bytes for people: `1.5 GiB`. */
export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}`;
}
