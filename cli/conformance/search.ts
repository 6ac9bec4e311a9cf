/** The largest integer from `min` to `max` that `accepts`, or `min - 1`. Tries `max` first, as most limits are absent. */
export async function findLargestAccepted(
  min: number,
  max: number,
  accepts: (value: number) => Promise<boolean>,
): Promise<number> {
  if (await accepts(max)) return max;
  let [accepted, refused] = [min - 1, max];
  while (refused - accepted > 1) {
    const middle = Math.floor((accepted + refused) / 2);
    if (await accepts(middle)) accepted = middle;
    else refused = middle;
  }
  return accepted;
}
