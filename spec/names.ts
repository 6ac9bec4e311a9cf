// Names are free text. Where a format restricts its characters, these escapes leave every other name as it is.

/** `::` separates the parts of a URN. */
export function escapeForUrn(name: string): string {
  return name.replace(/[%:]/g, encodeURIComponent);
}

/** For the keys of a Kubernetes Secret and of `environment`: `Office card` becomes `Office_20card`. */
export function escapeForKey(name: string): string {
  return name.replace(/[^\w.-]/gu, (character) => `_${character.codePointAt(0)?.toString(16)}`);
}
