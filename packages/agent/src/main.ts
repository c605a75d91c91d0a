import { runAgent } from './agent.ts';
import { localNode } from './node/local-node.ts';

await runAgent(localNode);
