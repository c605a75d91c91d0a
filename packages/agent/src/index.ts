export type { CommandResult, NodeHost } from './node-host.ts';
