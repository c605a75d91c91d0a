export { runAgent } from './agent.ts';
export type { CommandResult, NodeHost } from './node-host.ts';
