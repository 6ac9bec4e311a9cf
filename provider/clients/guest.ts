// Probes, hooks and requests to a workload's API.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import type { GuestCall, GuestRequest, GuestResponse } from "../runtime";
import { connectToGuest, formatSocketError } from "./guest-socket";

const MAX_RESPONSE_BYTES = 1024 * 1024;

/** Resolves to the result of `use`, or to the failure reason. */
async function withSocket<T>(call: GuestCall, use: (socket: Socket) => Promise<T>): Promise<T | string> {
  const timeout = AbortSignal.timeout(Math.ceil(call.timeoutSeconds * 1000));
  const ended = new AbortController();
  const { port } = "tcp" in call ? call.tcp : call.http;
  try {
    return await use(await connectToGuest(call.address, port, call.proxy, AbortSignal.any([timeout, ended.signal])));
  } catch (error) {
    return timeout.aborted ? `no answer within ${call.timeoutSeconds} s` : formatSocketError(error);
  } finally {
    ended.abort();
  }
}

function startTls(socket: Socket, { address: host, http }: GuestRequest): Duplex {
  const { headers = {}, insecure, caCertificate: ca, clientCertificate: cert, clientKey: key } = http;
  // As in Node's own agent, a Host header names the certificate that the guest must have.
  const hostHeader = Object.entries(headers).find(([name]) => name.toLowerCase() === "host")?.[1];
  const hostname = URL.parse(`http://${hostHeader ?? ""}`)?.hostname;
  const servername = hostname && !/^[\d.]+$|^\[/.test(hostname) ? hostname : undefined;
  const secured = connectTls({ socket, host, servername, ca, cert, key, rejectUnauthorized: !insecure });
  // Node's HTTP client resets a connected socket that has unread data, which the handshake may be. A stream hides that.
  return Duplex.from({ readable: secured, writable: secured } as unknown as Duplex).on("error", () => {});
}

async function sendHttpRequest(socket: Socket, call: GuestRequest): Promise<IncomingMessage> {
  const { address: host, http, body } = call;
  const { port, path } = http;
  const headers = { ...(body ? { "Content-Type": "application/json" } : {}), ...http.headers };
  const connection = http.scheme === "https" ? startTls(socket, call) : socket;
  const options = { host, port, path, headers, method: body ? "POST" : "GET", createConnection: () => connection };
  const sent = request(options).on("error", () => {});
  const [response] = (await once(sent.end(body && JSON.stringify(body)), "response")) as [IncomingMessage];
  return response.on("error", () => {});
}

export function callGuest(call: GuestCall): Promise<string | undefined> {
  return withSocket(call, async (socket) => {
    if ("tcp" in call) return undefined;
    const { statusCode: status = 0 } = await sendHttpRequest(socket, call);
    return status >= 200 && status < (call.body ? 300 : 400) ? undefined : `status ${status}`;
  });
}

export function requestGuest(call: GuestRequest): Promise<GuestResponse | string> {
  return withSocket(call, async (socket) => {
    const response = await sendHttpRequest(socket, call);
    let text = "";
    for await (const chunk of response.setEncoding("utf8")) {
      text += chunk;
      if (text.length > MAX_RESPONSE_BYTES) throw new Error(`the response exceeds ${MAX_RESPONSE_BYTES} bytes`);
    }
    // A body that ends with its connection also ends, incomplete, when the timeout closes that.
    if (socket.errored) throw socket.errored;
    return { status: response.statusCode ?? 0, text };
  });
}
