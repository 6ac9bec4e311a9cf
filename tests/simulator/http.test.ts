import { Configuration, RequestsApi, ServersApi } from "@ionos-cloud/sdk-nodejs";
import { expect } from "chai";
import { Simulator } from "../../simulator";
import { serverBody, sshRule } from "./fixture";

describe("The simulator through the IONOS SDK", () => {
  const port = 18_080;
  let sim: Simulator;
  let servers: ServersApi;
  let requests: RequestsApi;
  let datacenterId: string;

  beforeEach(async () => {
    sim = await new Simulator({ guests: { ports: [port] } }).start();
    datacenterId = sim.createDatacenter().id;
    const configuration = new Configuration({
      basePath: sim.url,
      apiKey: sim.auth.token,
      baseOptions: { proxy: false },
    });
    configuration.setMaxWaitTime(0);
    configuration.setMaxRetries(1);
    servers = new ServersApi(configuration);
    requests = new RequestsApi(configuration);
  });
  afterEach(() => sim.stop());

  const createServer = (server: any = serverBody()) => servers.datacentersServersPost({ datacenterId, server });
  const getStatus = (call: Promise<{ status: number }>) =>
    call.then(
      ({ status }) => status,
      (error) => error.response?.status ?? "no response",
    );

  it("returns a nested create by depth, without its write-only fields", async () => {
    const created = await createServer(serverBody({ userData: "I2Nsb3VkLWNvbmZpZwo=" }, {}, [sshRule]));
    expect([created.status, created.data.metadata?.state]).to.deep.equal([202, "BUSY"]);
    await sim.idle();
    const readAtDepth = async (depth: number) =>
      ((await servers.datacentersServersGet({ datacenterId, depth })).data as any).items[0];
    expect(await readAtDepth(0)).to.have.keys("id", "type", "href");
    expect((await readAtDepth(2)).entities.nics.items[0]).not.to.have.property("properties");
    expect((await readAtDepth(3)).entities.volumes.items[0].properties).to.include({
      userData: null,
      sshKeys: null,
      type: "SSD Premium",
    });
    expect((await readAtDepth(5)).entities.nics.items[0].entities.firewallrules.items[0].properties).to.include(
      sshRule,
    );
  });

  it("accepts a write whose response is lost, and lists its request", async () => {
    sim.inject({ method: "POST", fault: { type: "status", status: 504, accept: true } });
    sim.inject({ method: "POST", fault: { type: "drop" } });
    sim.inject({ method: "POST", fault: { type: "drop", accept: true } });
    expect([
      await getStatus(createServer()),
      await getStatus(createServer()),
      await getStatus(createServer()),
    ]).to.deep.equal([504, "no response", "no response"]);
    await sim.idle();
    expect(sim.servers()).to.have.length(2);
    const findRequests = async (filterBody: string) =>
      (await requests.requestsGet({ depth: 2, filterBody })).data.items;
    expect(
      (await findRequests('"DB"'))?.map(({ metadata }) => metadata?.requestStatus?.metadata?.status),
    ).to.deep.equal(["DONE", "DONE"]);
    expect(await findRequests("other")).to.deep.equal([]);
  });

  it("hangs a call until the fault is released", async () => {
    const fault = sim.inject({ fault: { type: "hang" } });
    sim.on("call", () => setImmediate(() => fault.release()));
    expect(await getStatus(createServer())).to.equal("no response");
    expect(sim.servers()).to.deep.equal([]);
  });

  it("rejects a rotated token", async () => {
    sim.auth.rotate();
    expect(await getStatus(createServer())).to.equal(401);
  });

  it("has guests that listen only while they are healthy", async () => {
    const serverId = (await createServer()).data.id as string;
    await sim.idle();
    const probeGuest = () =>
      getStatus(fetch(`http://${sim.servers()[0]?.nics[0]?.ips[0]}:${port}/flush`, { method: "POST", body: "now" }));
    sim.guests.onRequest = (_guest, { path }) => (path === "/flush" ? 204 : 500);
    expect(await probeGuest()).to.equal(204);
    expect(sim.guests.requests[0]).to.include({ serverId, method: "POST", body: "now" });
    sim.guests.setHealthy(serverId, false);
    await sim.idle();
    expect(await probeGuest()).to.equal("no response");
    await servers.datacentersServersRebootPost({ datacenterId, serverId });
    await sim.idle();
    expect(await probeGuest()).to.equal(204);
  });

  it("shares no addresses with another simulator", async () => {
    const other = await new Simulator().start();
    await other.stop();
    expect(other.addressPrefix).not.to.equal(sim.addressPrefix);
  });
});
