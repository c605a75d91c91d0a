// KubeVirt makes a template's DataVolume even where its claim is there already, and fails if the template's source is
// not on that site, or is not for the VM to read. A DataVolume that exists is taken as it is.
import { POPULATED_FOR_ANNOTATION } from './disks.ts';
import type { ClaimTemplate, DataVolume, DataVolumeTemplate } from './types.ts';

interface Claim {
  metadata: { namespace?: string; annotations?: Record<string, string> };
  spec?: ClaimTemplate;
}

/** A DataVolume that takes the claim over as it is. Undefined if CDI would not know to leave the claim's data alone. */
export function dataVolumeAdopting({ metadata, spec }: Claim, template: DataVolumeTemplate): DataVolume | undefined {
  const { name, labels, annotations } = template.metadata;
  if (metadata.annotations?.[POPULATED_FOR_ANNOTATION] !== name) return undefined;
  const { accessModes, volumeMode, storageClassName, resources } = spec ?? {};
  return {
    metadata: { namespace: metadata.namespace ?? '', name, labels, annotations },
    spec: { source: { blank: {} }, pvc: { accessModes, volumeMode, storageClassName, resources } },
  };
}
