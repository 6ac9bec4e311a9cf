import type { Server } from "node:http";
import { closeHttpServer, startHttpServer } from "../runtime/http-server";
import type { GuestRequest } from "./guests";

/** The real sockets of the guests. */
export class Listeners {
  private readonly desiredAddresses = new Map<string, { ip: string; port: number }>();
  private readonly servers = new Map<string, Server>();
  private pendingOperations = Promise.resolve();

  constructor(private readonly handleRequest: (ip: string, port: number, request: GuestRequest) => Promise<number>) {}

  setListening(ip: string, port: number, openServer: boolean): void {
    const address = `${ip}:${port}`;
    if (!ip.startsWith("127.") || openServer === this.desiredAddresses.has(address)) return;
    if (openServer) this.desiredAddresses.set(address, { ip, port });
    else this.desiredAddresses.delete(address);
    this.pendingOperations = this.pendingOperations
      .then(() => (openServer ? this.openServer(address, ip, port) : this.closeServer(address)))
      .catch((error: Error) => process.emitWarning(`A simulated guest cannot listen on ${address}: ${error.message}`));
  }

  closeAll(): void {
    for (const { ip, port } of this.desiredAddresses.values()) this.setListening(ip, port, false);
  }

  waitUntilSynced(): Promise<void> {
    return this.pendingOperations;
  }

  private async openServer(address: string, ip: string, port: number): Promise<void> {
    const server = await startHttpServer(ip, port, async ({ method = "GET", url = "/", headers }, body, response) => {
      response.writeHead(await this.handleRequest(ip, port, { method, path: url, headers, body })).end();
    });
    this.servers.set(address, server);
  }

  private async closeServer(address: string): Promise<void> {
    const server = this.servers.get(address);
    this.servers.delete(address);
    if (server) await closeHttpServer(server);
  }
}
