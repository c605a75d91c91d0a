import { fieldSelectorText, isSelected, labelSelectorText } from './selectors.ts';

const pod = {
  metadata: { name: 'a,b', namespace: 'shop', labels: { app: 'web', index: '' } },
  spec: { nodeName: 'n1' },
};

test.each([
  ['app', true],
  ['index', true],
  ['domain', false],
  ['!app', false],
  ['!tier', true],
  ['app=web,index=', true],
  ['app==db', false],
  ['app!=web', false],
  ['tier!=front', true],
  ['app in (db, web), !tier', true],
  ['app notin (db,web)', false],
])('the label selector %j matching is %s', (labelSelector, expected) => {
  expect(isSelected(pod, { labelSelector })).toBe(expected);
});

test('fields and the namespace select too', () => {
  expect(isSelected(pod, { namespace: 'shop', fieldSelector: { 'spec.nodeName': 'n1', 'metadata.name': 'a,b' } })).toBe(
    true,
  );
  expect(isSelected(pod, { fieldSelector: 'spec.nodeName!=n1' })).toBe(false);
  expect(isSelected(pod, { namespace: 'other' })).toBe(false);
});

test("a user's value cannot add a term to a selector", () => {
  expect(() => labelSelectorText({ app: 'web,tier!=x' })).toThrow('"app": "web,tier!=x" is not a valid label');
  expect(fieldSelectorText({ 'metadata.name': 'a,b=c' })).toBe('metadata.name=a\\,b\\=c');
});
