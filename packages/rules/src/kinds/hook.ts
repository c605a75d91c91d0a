import type { Hook } from '@site-recovery/api';
import { required } from '../field-errors.ts';
import { dnsName, environmentName, imageReference, positiveDuration, repeats } from '../formats.ts';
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

const timeoutIsPositive: SpecRule<Hook> = ({ spec }) => positiveDuration('spec.timeout', spec.timeout);

export const hookRules: Rules<Hook> = {
  spec: [imageIsNamed, accountIsAName, variablesAreNamedOnce, timeoutIsPositive],
};
