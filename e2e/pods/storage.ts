import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { output } from '../lab/commands.ts';
import { NODE_NAME } from './node/addresses.ts';

export interface LocalClaim {
  /** Holds the data: the loop device's file, or the filesystem's disk.img. */
  file: string;
  objects: object[];
}

/** A claim, and a local volume of the same name. The disk starts with its own name, so that it can be told apart. */
export async function localClaim(
  metadata: { namespace: string; name: string },
  volumeMode: 'Block' | 'Filesystem',
  bytes: number,
): Promise<LocalClaim> {
  const { name } = metadata;
  const file = join(process.env.PODS_DISKS ?? '', name, 'disk.img');
  mkdirSync(dirname(file));
  writeFileSync(file, name);
  truncateSync(file, bytes);
  const path = volumeMode === 'Block' ? (await output('losetup', ['--find', '--show', file])).trim() : dirname(file);
  const shared = { accessModes: ['ReadWriteOnce'], volumeMode, storageClassName: '' };
  const storage = String(bytes);
  const onTheNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [NODE_NAME] }] };
  const volume = {
    ...shared,
    capacity: { storage },
    local: { path },
    nodeAffinity: { required: { nodeSelectorTerms: [onTheNode] } },
  };
  const claim = { ...shared, volumeName: name, resources: { requests: { storage } } };
  return {
    file,
    objects: [
      { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec: volume },
      { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata, spec: claim },
    ],
  };
}
