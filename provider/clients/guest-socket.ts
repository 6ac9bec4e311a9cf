// A TCP connection to a guest: direct, or through `guestProxy`. The environment's proxy variables never apply.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, type Socket } from "node:net";
import { SocksClient } from "socks";
import { getErrorMessage } from "../errors";

const DEFAULT_SOCKS_PORT = 1080;
const DEFAULT_HTTP_PORT = 80;

/** `signal` destroys the socket, also after it has connected. */
async function connectDirectly(host: string, port: number, signal: AbortSignal): Promise<Socket> {
  const socket = connect({ host, port, signal }).on("error", () => {});
  await once(socket, "connect");
  return socket;
}

async function openTunnel(proxy: URL, host: string, port: number, signal: AbortSignal): Promise<Socket> {
  const isHttp = proxy.protocol === "http:";
  const proxyHost = proxy.hostname.replace(/^\[|\]$/g, "");
  const proxyPort = Number(proxy.port) || (isHttp ? DEFAULT_HTTP_PORT : DEFAULT_SOCKS_PORT);
  const [userId, password] = [proxy.username, proxy.password].map(decodeURIComponent);
  const socket = await connectDirectly(proxyHost, proxyPort, signal);
  if (!isHttp) {
    const tunnel = await SocksClient.createConnection({
      proxy: { type: 5, host: proxyHost, port: proxyPort, userId, password },
      command: "connect",
      destination: { host, port },
      existing_socket: socket,
    });
    return tunnel.socket;
  }
  // CONNECT for plain HTTP too: a proxy's own error response or cache must not pass for the guest's answer.
  const path = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  const credentials = Buffer.from(`${userId}:${password}`).toString("base64");
  const headers = { Host: path, ...(userId && { "Proxy-Authorization": `Basic ${credentials}` }) };
  const connection = request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();
  const [{ statusCode }] = (await once(connection, "connect")) as [IncomingMessage];
  if (statusCode !== 200) throw new Error(`status ${statusCode}`);
  return socket;
}

export function formatSocketError(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? getErrorMessage(error);
}

/** The socket stays open until `signal` aborts. */
export function connectToGuest(
  host: string,
  port: number,
  proxy: string | undefined,
  signal: AbortSignal,
): Promise<Socket> {
  if (!proxy) return connectDirectly(host, port, signal);
  return openTunnel(new URL(proxy), host, port, signal).catch((error) => {
    throw new Error(`through guestProxy: ${formatSocketError(error)}`);
  });
}
