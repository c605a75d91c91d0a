// The shipped agent, on one of the lab's nodes instead of on this machine.
import { runAgent } from '@site-recovery/agent';
import { remoteNode } from './node-link.ts';

await runAgent(remoteNode(process.env.LAB_NODE_SOCKET ?? '', () => process.exit(1)));
