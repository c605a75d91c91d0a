import { readFile } from 'node:fs/promises';
import { COMPONENTS, drbdResources, LABELS, labelValue, type NodeReport } from '@site-recovery/api';
import { errorMessage, requiredSetting, runProgram, whenAborted, type Program } from '@site-recovery/kube';
import { prepareSharing, resourcesWithPaths } from './access/support.ts';
import { Copies } from './copies/copies.ts';
import { beat } from './heartbeat.ts';
import type { NodeHost } from './node-host.ts';
import { surveyNode, usermodeHelperOf, type ReadyNode } from './node/survey.ts';

async function start(program: Program, host: NodeHost): Promise<void> {
  const nodeName = requiredSetting('NODE_NAME');
  const peerKeyFile = requiredSetting('PEER_KEY_FILE');
  const settings = { hostIp: requiredSetting('HOST_IP'), replicationCidr: process.env.REPLICATION_CIDR };
  const resources = program.cache(drbdResources, { labelSelector: { [LABELS.node]: labelValue(nodeName) } });
  const visited = program.cache(drbdResources, { labelSelector: LABELS.visited });
  // Until the list is in, every DRBD resource on the node would look abandoned.
  await Promise.race([Promise.all([resources.synced, visited.synced]), whenAborted(program.signal)]);
  if (program.signal.aborted) return;

  // A node without DRBD stays up to say so, and begins work once the module appears.
  let node: ReadyNode | undefined;
  let sharingProblem: string | undefined;
  const report = async (): Promise<NodeReport> => {
    if (!node) {
      let withPaths: Set<string>;
      try {
        const surveyed = await surveyNode(host, settings);
        sharingProblem = await prepareSharing(host);
        withPaths = await resourcesWithPaths(host);
        node = surveyed;
      } catch (error) {
        return { problem: errorMessage(error) };
      }
      const readPeerKey = (): Promise<string> => readFile(peerKeyFile, 'base64');
      program.run(new Copies({ program, node, nodeName, resources, visited, withPaths, readPeerKey }));
    }
    const { drbdVersion, address } = node;
    const sharing = sharingProblem ? { sharingProblem } : { sharesDisks: true };
    return { drbdVersion, address, usermodeHelper: await usermodeHelperOf(host), ...sharing };
  };
  program.run({ run: (signal) => beat(program, nodeName, report, signal) });
}

/** The agent's `main`. It never resolves: the process ends on a signal, or on a fatal error. */
export async function runAgent(host: NodeHost): Promise<never> {
  await runProgram(COMPONENTS.agent, (program) => start(program, host));
  return new Promise(() => {});
}
