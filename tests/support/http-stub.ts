import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { install } from "@sinonjs/fake-timers";

/** Runs `use` against a loopback server, for responses that a healthy real server never sends. */
export async function withHttpStub<T>(listener: RequestListener, use: (url: string) => Promise<T>): Promise<T> {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    return await use(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  } finally {
    server.close();
    server.closeAllConnections();
  }
}

/** A server that never responds. Once it has a request, `waitMs` pass on a fake clock. */
export async function withSilentServer<T>(waitMs: number, use: (url: string) => Promise<T>): Promise<T> {
  const clock = install({ toFake: ["setTimeout", "clearTimeout"], shouldClearNativeTimers: true });
  try {
    return await withHttpStub(() => clock.tick(waitMs), use);
  } finally {
    clock.uninstall();
  }
}
