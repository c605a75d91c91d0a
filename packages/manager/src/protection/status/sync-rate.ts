const WINDOW_MS = 60_000;

interface Sample {
  at: number;
  remainingBytes: number;
}

/** How fast each sync has been going over the last minute. */
export class SyncRates {
  private readonly samples = new Map<string, Sample[]>();

  /** Notes what is left, and returns bytes a second once there has been progress. */
  observe(key: string, remainingBytes: number, at = Date.now()): number | undefined {
    if (remainingBytes === 0) return void this.samples.delete(key);
    let samples = this.samples.get(key) ?? [];
    if (samples.at(-1)?.remainingBytes !== remainingBytes) {
      const isRecent = (sample: Sample): boolean =>
        sample.at > at - WINDOW_MS && sample.remainingBytes > remainingBytes;
      samples = [...samples.filter(isRecent), { at, remainingBytes }];
      this.samples.set(key, samples);
    }
    const [first, last] = [samples[0], samples.at(-1)];
    if (!first || !last || last.at === first.at) return undefined;
    return (1000 * (first.remainingBytes - last.remainingBytes)) / (last.at - first.at);
  }
}
