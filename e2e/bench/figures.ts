const atMost = (limit: number): Target => ({ text: `≤ ${limit}`, isMet: (value) => value <= limit });

interface Target {
  text: string;
  isMet(value: number): boolean;
}

const TARGETS: Record<string, Target> = {
  failover100: atMost(3),
  failover1000: atMost(3),
  failoverGrowth: atMost(1.2),
  thaw300: atMost(1),
  admissionVsExpress: atMost(1.1),
  admissionVsPepr: { text: '< 1', isMet: (value) => value < 1 },
  migrationPauseSeconds: atMost(5),
  idleWrites: atMost(0),
  managerRssMiB100: atMost(150),
  managerRssMiB1000: atMost(250),
};

export class Figures {
  readonly values: Record<string, number> = {};

  /** Each is also printed at once, since a run takes minutes. */
  add(figures: Record<string, number>): void {
    for (const [key, value] of Object.entries(figures)) {
      this.values[key] = Number(value.toFixed(3));
      console.error(`  ${key} = ${this.values[key]}`);
    }
  }

  table(): string {
    const rows = Object.entries(this.values).map(([key, value]) => {
      const target = TARGETS[key];
      const verdict = target ? `  ${target.isMet(value) ? 'met' : 'MISSED'}: ${target.text}` : '';
      return key.padEnd(36) + String(value).padStart(10) + verdict;
    });
    return rows.join('\n');
  }
}
