// A Stryker plugin. The wording of a message is no rule, so strings with a space in them are not mutated.
import { declareValuePlugin, PluginKind } from '@stryker-mutator/api/plugin';

const isProse = ({ node }) =>
  (node.type === 'StringLiteral' && /\w /.test(node.value)) ||
  (node.type === 'TemplateLiteral' && node.quasis.some(({ value }) => /\w \w/.test(value.raw)));

export const strykerPlugins = [
  declareValuePlugin(PluginKind.Ignore, 'prose', { shouldIgnore: (path) => (isProse(path) ? 'Prose' : undefined) }),
];
