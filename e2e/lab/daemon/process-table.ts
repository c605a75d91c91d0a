import { readdirSync, readFileSync } from 'node:fs';

interface LiveProcess {
  group: number;
  startTime: string | undefined;
}

function liveProcess(pid: number): LiveProcess | undefined {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  } catch {
    return undefined;
  }
  // The fields of proc_pid_stat(5), from the third on. The second is a name that may hold spaces.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields[0] === 'Z' ? undefined : { group: Number(fields[2]), startTime: fields[19] };
}

export function startTimeOf(pid: number): string | undefined {
  return liveProcess(pid)?.startTime;
}

export function groupMembers(group: number): number[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid > 0 && liveProcess(pid)?.group === group);
}
