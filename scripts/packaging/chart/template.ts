// Turns manifests into Helm templates: a manifest is built with placeholders, which become actions once it is YAML.
import { yamlFile } from '../../generators/generator.ts';

const placeholder = (expression: string): string => `«${expression}»`;

/** Stands for a value of any type, and for its text where a manifest needs a string, as an environment does. */
export const valueOf = <T>(expression: string): T =>
  ({ toJSON: () => placeholder(expression), toString: () => placeholder(`toString (${expression})`) }) as T;

/** An item of a list that stands for all the items of another. */
export const itemsOf = <T>(expression: string): T => placeholder(`range ${expression}`) as T;

/** A DNS label, so it is safe inside a longer string too. */
export const RELEASE_NAMESPACE = placeholder('.Release.Namespace');

/** Values go in as JSON and never through `default`, so that text stays text, and zero and false are kept. */
export function templateOf(manifests: object[], condition?: string): string {
  const template = yamlFile(...manifests)
    .replaceAll('{{', '{{ "{{" }}')
    .replace(/^( *)- «(range [^»]+)»$/gm, '$1{{- $2 }}\n$1- {{ toJson . }}\n$1{{- end }}')
    .replace(/^( *(?:- )?(?:[\w./-]+: )?)«([^»]+)»$/gm, '$1{{ $2 | toJson }}')
    .replace(/«([^»]+)»/g, '{{ $1 }}');
  return condition ? `{{- if ${condition} }}\n${template}{{- end }}\n` : template;
}
