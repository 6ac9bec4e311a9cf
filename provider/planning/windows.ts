import type { MaintenanceWindow } from "../../spec/policies";

const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"] as const;

/** Without windows, every time is allowed. */
export function isOpen(windows: readonly MaintenanceWindow[], nowMs: number): boolean {
  return (
    windows.length === 0 ||
    windows.some((window) =>
      listOpenings(window, nowMs).some((opening) => {
        const elapsedMs = nowMs - opening.epochMilliseconds;
        return elapsedMs >= 0 && elapsedMs < window.durationMinutes * 60_000;
      }),
    )
  );
}

/** When the next window opens, on its own zone's clock: "Sunday 2027-01-10 02:00 Europe/Berlin". */
export function formatNextOpening(windows: readonly MaintenanceWindow[], nowMs: number): string {
  if (windows.length === 0) return "now";
  const [next] = windows
    .flatMap((window) => listOpenings(window, nowMs))
    .filter((opening) => opening.epochMilliseconds > nowMs)
    .sort(Temporal.ZonedDateTime.compare);
  if (!next) return "never";
  const time = next.toPlainTime().toString({ smallestUnit: "minute" });
  return `${WEEKDAYS[next.dayOfWeek - 1]} ${next.toPlainDate()} ${time} ${next.timeZoneId}`;
}

function getDateInZone(timeZone: string, nowMs: number): Temporal.PlainDate {
  const now = Temporal.Instant.fromEpochMilliseconds(nowMs);
  try {
    return now.toZonedDateTimeISO(timeZone).toPlainDate();
  } catch {
    throw new Error(`"${timeZone}" is not a time zone. Use an IANA name, such as "Europe/Berlin".`);
  }
}

/** From two days back, which a day of 23 hours can bring within reach, to a week ahead. */
function listOpenings(window: MaintenanceWindow, nowMs: number): Temporal.ZonedDateTime[] {
  const timeZone = window.timeZone ?? "UTC";
  const today = getDateInZone(timeZone, nowMs);
  const [hour, minute] = window.start.split(":").map(Number);
  return (
    Array.from({ length: 10 }, (_, index) => today.add({ days: index - 2 }))
      .filter((date) => window.days?.some((day) => day === WEEKDAYS[date.dayOfWeek - 1]) ?? true)
      // A start that the clocks skip moves forward with them. One that they repeat counts the first time.
      .map((date) => date.toZonedDateTime({ timeZone, plainTime: { hour, minute } }))
  );
}
