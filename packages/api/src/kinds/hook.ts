import { conditions, MAX_NAME_LENGTH } from '../common.ts';
import { defineKind, type ObjectOf } from '../kind.ts';
import { list, object, oneOf, optional, text } from '../schema.ts';

export const HOOK_MOMENTS = ['PreStop', 'PreStart', 'PostStart'] as const;
export type HookMoment = (typeof HOOK_MOMENTS)[number];

export const DEFAULT_HOOK_TIMEOUT = '5m';

export const hooks = defineKind({
  kind: 'Hook',
  plural: 'hooks',
  shortNames: [],
  description: "A Job that a failover runs on a workload cluster, in the VM's namespace.",
  servedOn: 'manager',
  spec: object('The Job.', {
    image: text('The container image.', { maxLength: 1024 }),
    command: optional(list("The command. The image's own, if omitted.", text('One argument.'), { maxItems: 256 })),
    env: optional(
      list(
        'Its environment.',
        object('One variable.', { name: text('Its name.'), value: optional(text('Its value.')) }),
        { maxItems: 256 },
      ),
    ),
    serviceAccountName: optional(
      text('The account that it runs as, which must carry the label siterecovery.trilio.io/hooks=allowed.', {
        maxLength: MAX_NAME_LENGTH,
        default: 'default',
      }),
    ),
    timeout: optional(text('How long it may run, as a Go duration.', { maxLength: 64, default: DEFAULT_HOOK_TIMEOUT })),
    onFailure: optional(oneOf('What a failure does to the failover.', ['Fail', 'Continue'], { default: 'Fail' })),
  }),
  status: object('Unused: outcomes are in the status of each FailoverRequest.', { conditions }),
  columns: [
    { name: 'Image', jsonPath: '.spec.image' },
    { name: 'On Failure', jsonPath: '.spec.onFailure' },
  ],
});
export type Hook = ObjectOf<typeof hooks>;
