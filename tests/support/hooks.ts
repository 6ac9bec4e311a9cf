import type { AnyFixture } from "./fixture";

type HookHandler = (event: string, replica: string) => number | Promise<number>;

/** Records hook calls and server stops in order. The returned function removes and returns the entries so far. */
export function recordHooksAndStops({ sim }: AnyFixture, getStatus: HookHandler = () => 204): () => string[] {
  const entries: string[] = [];
  sim.guests.onRequest = async ({ hostname }, { body }) => {
    const { event, replica } = JSON.parse(body);
    const status = await getStatus(event, replica);
    entries.push(`${event} ${replica === hostname ? replica : "to the wrong guest"}`);
    return status;
  };
  sim.on("event", (event) => {
    if (event.type === "serverDown") entries.push(`down ${event.name.slice(0, 4)}`);
  });
  return () => entries.splice(0);
}
