export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatList(items: readonly string[], maxCount = 5): string {
  return items.slice(0, maxCount).join(", ") + (items.length > maxCount ? ` and ${items.length - maxCount} more` : "");
}

/** As in "45 s", "2 min 5 s" and "1 h 20 min". */
export function formatDuration(totalSeconds: number): string {
  const seconds = Math.round(totalSeconds);
  const parts: [count: number, unit: string][] =
    seconds >= 3600
      ? [
          [Math.floor(seconds / 3600), "h"],
          [Math.floor(seconds / 60) % 60, "min"],
        ]
      : [
          [Math.floor(seconds / 60), "min"],
          [seconds % 60, "s"],
        ];
  return (
    parts
      .filter(([count]) => count > 0)
      .flat()
      .join(" ") || "0 s"
  );
}

export function truncateText(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength - 1).toWellFormed()}…` : text;
}
