import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { ApiError } from "../api/errors";
import { basePath, DroppedConnection, type Gateway, type SimulatorResponse } from "./gateway";

type RequestHandler = (request: IncomingMessage, body: string, response: ServerResponse) => Promise<void>;

export async function startHttpServer(host: string, port: number, handleRequest: RequestHandler): Promise<Server> {
  // Clients close idle connections themselves; a close from here would race with their next call.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    text(request)
      .then((body) => handleRequest(request, body, response))
      .catch((error: unknown) => {
        if (error instanceof DroppedConnection || request.errored) response.destroy();
        else response.writeHead(500).end(error instanceof Error ? error.stack : `${error}`);
      });
  });
  await once(server.listen(port, host), "listening");
  return server;
}

export async function closeHttpServer(server: Server): Promise<void> {
  const closed = once(server.close(), "close");
  server.closeAllConnections();
  await closed;
}

export function serveApi(gateway: Gateway, port: number): Promise<Server> {
  return startHttpServer("127.0.0.1", port, async (request, body, response) => {
    const apiResponse = await handleApiRequest(gateway, request, body);
    const isJson = apiResponse.headers["content-type"] === "application/json";
    response
      .writeHead(apiResponse.status, apiResponse.headers)
      .end(isJson ? JSON.stringify(apiResponse.body) : apiResponse.body);
  });
}

async function handleApiRequest(gateway: Gateway, request: IncomingMessage, json: string): Promise<SimulatorResponse> {
  const { method = "GET", url = "/", headers } = request;
  if (!url.startsWith(basePath)) return toErrorResponse(ApiError.createNotFound());
  let body: unknown;
  try {
    body = json === "" ? undefined : JSON.parse(json);
  } catch {
    return toErrorResponse(ApiError.fromStatus(400, "122", "Failed to parse request body as JSON"));
  }
  return gateway.handle({ method, url, headers, body });
}

function toErrorResponse({ response: apiResponse }: ApiError): SimulatorResponse {
  return { status: apiResponse.status, headers: { "content-type": "application/json" }, body: apiResponse.body };
}

const reservationBasePort = 21_000;

/** Reserves 127.N.0.0/16 by binding port 21000 + N, so that simulators on one host never share addresses. */
export async function reserveSecondOctet(): Promise<{ octet: number; reservationServer: Server }> {
  for (let octet = 100; octet < 255; octet++) {
    try {
      const reservationServer = await startHttpServer(
        "127.0.0.1",
        reservationBasePort + octet,
        async (_request, _body, response) => {
          response.writeHead(404).end();
        },
      );
      return { octet, reservationServer };
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
  throw new Error(
    "Ports 21100 to 21254, which reserve the simulators' address ranges, are all in use. Stop a simulator.",
  );
}
