import { basename, dirname, resolve } from 'node:path/posix';
import type { Disk } from './kernel/state.ts';

export interface Folder {
  kind: 'folder';
  children: Map<string, Entry>;
  /** In configfs, a new subfolder comes with its attributes. */
  make?: () => Folder;
}

export type Entry =
  | Folder
  /** With `store`, it is an attribute of the kernel's, which acts on what is written. */
  | { kind: 'text'; content: string; store?: (value: string) => void | Promise<void> }
  | { kind: 'link'; target: string }
  /** A regular file that holds a disk. */
  | { kind: 'image'; disk: Disk }
  | { kind: 'device'; disk: Disk; major: number; minor: number }
  | { kind: 'stacked'; major: number; minor: number }
  | { kind: 'drbd'; minor: number };

export const newFolder = (): Folder => ({ kind: 'folder', children: new Map() });

/** A node's file system. A mount is one folder that is put in a second place. */
export class Files {
  private readonly root = newFolder();

  /** The entry itself, even if it is a link. */
  peek(path: string): Entry | undefined {
    const normal = resolve('/', path);
    if (normal === '/') return this.root;
    const parent = this.open(dirname(normal));
    return parent?.kind === 'folder' ? parent.children.get(basename(normal)) : undefined;
  }

  open(path: string): Entry | undefined {
    return this.follow(path).entry;
  }

  /** Where a path leads once every link in it is followed. */
  follow(path: string): { path: string; entry: Entry | undefined } {
    let reached: { path: string; entry: Entry | undefined } = { path: '', entry: this.root };
    for (const name of path.split('/').filter(Boolean)) {
      const entry = reached.entry?.kind === 'folder' ? reached.entry.children.get(name) : undefined;
      reached =
        entry?.kind === 'link'
          ? this.follow(resolve('/', reached.path, entry.target))
          : { path: `${reached.path}/${name}`, entry };
    }
    return reached;
  }

  makeFolder(path: string): Folder {
    const existing = this.open(path);
    if (existing?.kind === 'folder') return existing;
    const parent = this.makeFolder(dirname(path));
    const born = parent.children.get(basename(path));
    const folder = born?.kind === 'folder' ? born : (parent.make?.() ?? newFolder());
    this.put(path, folder);
    return folder;
  }

  put(path: string, entry: Entry): void {
    this.makeFolder(dirname(path)).children.set(basename(path), entry);
  }

  remove(path: string): void {
    const parent = this.open(dirname(path));
    if (parent?.kind === 'folder') parent.children.delete(basename(path));
  }
}
