import { connect, type IncomingHttpHeaders } from "node:http2";
import { Server } from "node:net";

const HOST_MODULE = /[\\/]cmd[\\/]dynamic-provider[\\/]index\.js$/;
const ENGINE_ADDRESS = /^127\.0\.0\.1:\d+$/;
const CANCEL_CALL = "/pulumirpc.ResourceProvider/Cancel";
const RETRY_MS = 100;

let isWatching = false;
const cancellation = new AbortController();

/** Aborts when the engine cancels the command, as at the first Ctrl-C. Requires `watchEngine`. */
export const cancelSignal: AbortSignal = cancellation.signal;

/**
 * Exits this process when the engine exits, and listens for a cancellation. Otherwise a provider outlives a killed CLI
 * and writes concurrently with the next run. Does nothing outside Pulumi's provider host.
 */
export function watchEngine(): void {
  if (isWatching) return;
  isWatching = true;
  const isProviderHost = Object.keys(require.cache).some((file) => HOST_MODULE.test(file));
  // Logging and tracing flags may come before the address.
  const address = process.argv.findLast((argument) => ENGINE_ADDRESS.test(argument));
  if (!isProviderHost || address === undefined) return;
  monitorConnection(address);
  listenForCancel();
}

/** HTTP/2 rather than bare TCP: the engine drops a connection that sends no preface, and waits for it at shutdown. */
function monitorConnection(address: string): void {
  const session = connect(`http://${address}`);
  let wasConnected = false;
  session.unref();
  session.on("connect", (): void => {
    wasConnected = true;
  });
  session.on("error", (error: NodeJS.ErrnoException): void => {
    // Only a refused connection proves that the engine has exited.
    if (error.code === "ECONNREFUSED") process.exit(1);
  });
  session.on("close", (): void => {
    setTimeout(monitorConnection, wasConnected ? 0 : RETRY_MS, address).unref();
  });
}

/** The host handles Cancel without notifying the provider, and exports no handle to its gRPC server. */
function listenForCancel(): void {
  const handles = (process as unknown as { _getActiveHandles(): unknown[] })._getActiveHandles();
  for (const server of handles.filter((handle) => handle instanceof Server)) {
    server.on("stream", (_stream: unknown, headers: IncomingHttpHeaders): void => {
      if (headers[":path"] === CANCEL_CALL) cancellation.abort();
    });
  }
}
