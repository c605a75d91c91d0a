import { stripVTControlCharacters } from 'node:util';
import { printable, widthOf } from './text.ts';

export interface ProgressRow {
  /** Tells the row from the others, from one update to the next. */
  key: string;
  /** In a pipe, a line is printed whenever this changes. */
  text: string;
  /** What changes too often to earn a line in a pipe, such as an ETA. */
  detail?: string;
}

export type Screen = Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'rows'> & { write(text: string): unknown };

const lineOf = ({ text, detail }: ProgressRow): string =>
  printable(detail ? `${text}  ${detail}` : text).replace(/[\n\t]/g, ' ');

/** Rows that are redrawn in place on a terminal, and logged as they change anywhere else. */
export class Progress {
  private readonly logged = new Map<string, string>();
  private current: ProgressRow[] = [];
  private drawnLines = 0;

  constructor(private readonly screen: Screen) {}

  private get isLive(): boolean {
    return this.screen.isTTY && process.env.TERM !== 'dumb';
  }

  update(rows: ProgressRow[]): void {
    this.current = rows;
    if (this.isLive) return this.draw(this.fitted(rows.map(lineOf)));
    for (const row of rows.filter(({ key, text }) => this.logged.get(key) !== text)) {
      this.logged.set(row.key, row.text);
      this.screen.write(`${lineOf(row)}\n`);
    }
  }

  /** Leaves the last rows on the screen in full. Call it before printing anything else. */
  done(): void {
    if (this.isLive) this.draw(this.current.map(lineOf));
    this.current = [];
    this.drawnLines = 0;
  }

  /** The cursor cannot go back over a line that has wrapped or scrolled away. */
  private fitted(lines: string[]): string[] {
    const width = (this.screen.columns || 80) - 1;
    const height = Math.max((this.screen.rows || 24) - 1, 2);
    const shown =
      lines.length > height ? [...lines.slice(0, height - 1), `… and ${lines.length - height + 1} more`] : lines;
    return shown.map((line) =>
      widthOf(line) > width ? `${stripVTControlCharacters(line).slice(0, width - 1)}…` : line,
    );
  }

  private draw(lines: string[]): void {
    const erase = this.drawnLines > 0 ? `\x1b[${this.drawnLines}A\x1b[0J` : '';
    this.screen.write(erase + lines.map((line) => `${line}\n`).join(''));
    this.drawnLines = lines.length;
  }
}
