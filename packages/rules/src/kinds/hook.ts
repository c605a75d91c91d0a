import { parseDuration, type Hook } from '@site-recovery/api';
import { invalid, required } from '../field-errors.ts';
import { dnsName, environmentName, imageReference, NOT_A_DURATION, repeats } from '../formats.ts';
import type { Rules, SpecRule } from '../rule.ts';

const imageIsNamed: SpecRule<Hook> = ({ spec: { image } }) =>
  image ? imageReference('spec.image', image) : [required('spec.image', 'must name the image to run')];

const accountIsAName: SpecRule<Hook> = ({ spec }) => dnsName('spec.serviceAccountName', spec.serviceAccountName);

const variablesAreNamedOnce: SpecRule<Hook> = ({ spec: { env = [] } }) => {
  const names = env.map(({ name }) => name);
  const fieldAt = (index: number): string => `spec.env[${index}].name`;
  return [
    ...names.flatMap((name, index) =>
      name ? environmentName(fieldAt(index), name) : [required(fieldAt(index), 'must name the variable')],
    ),
    ...repeats(names, fieldAt, 'a variable has one value'),
  ];
};

const timeoutIsPositive: SpecRule<Hook> = ({ spec: { timeout } }) => {
  if (timeout === undefined) return [];
  const milliseconds = parseDuration(timeout);
  if (milliseconds === undefined) return [invalid('spec.timeout', timeout, NOT_A_DURATION)];
  return milliseconds > 0 ? [] : [invalid('spec.timeout', timeout, 'must be longer than 0s')];
};

export const hookRules: Rules<Hook> = {
  spec: [imageIsNamed, accountIsAName, variablesAreNamedOnce, timeoutIsPositive],
};
