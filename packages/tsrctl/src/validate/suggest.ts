import { distance } from 'fastest-levenshtein';

/** The choice that was probably meant, if one is close enough. */
export function closestTo(typed: string, choices: readonly string[]): string | undefined {
  const plain = (word: string): string => word.toLowerCase().replace(/[\s_-]/g, '');
  const [best] = choices
    .filter((choice) => typed.length <= 2 * choice.length + 2)
    .map((choice) => ({ choice, edits: distance(plain(typed), plain(choice)) }))
    .filter(({ choice, edits }) => edits <= Math.min(Math.floor(choice.length / 2), 3))
    .sort((a, b) => a.edits - b.edits);
  return best?.choice;
}

export const didYouMean = (meant: string | undefined): string => (meant ? `; did you mean "${meant}"?` : '');
