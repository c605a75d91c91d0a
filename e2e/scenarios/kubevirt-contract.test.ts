// What the lab relies on of virt-api and virt-controller. The stand-ins and the real programs must both pass.
import { test } from '@jest/globals';
import { useLab } from '../harness/index.ts';
import { admission } from '../lab/kubevirt/contract/admission.ts';
import { hotplug } from '../lab/kubevirt/contract/hotplug.ts';
import { instancetypes } from '../lab/kubevirt/contract/instancetypes.ts';
import { migration } from '../lab/kubevirt/contract/migration.ts';
import { needs } from '../lab/kubevirt/contract/needs.ts';
import { power } from '../lab/kubevirt/contract/power.ts';
import { Stage } from '../lab/kubevirt/contract/stage.ts';

const lab = useLab({ operator: false });

Object.entries({ ...power, ...needs, ...hotplug, ...migration, ...instancetypes, ...admission }).forEach(
  ([name, play], index) => {
    test.concurrent(name, async () => {
      const stage = new Stage(lab, `case-${index + 1}`);
      await stage.prepare();
      await play(stage);
    });
  },
);
