import { expect } from "chai";
import { blankDisk, createSimulatorFixture, serverBody, systemDisk, useFakeTimers } from "./fixture";

describe("The simulator's clock and queues", () => {
  const getClock = useFakeTimers();
  const getDoneTimes = (sim) => sim.events.filter(({ type }) => type === "requestDone").map(({ time }) => time);

  for (const [queue, expected] of [
    ["parallel", [30, 91, 91]],
    ["serial", [91, 182, 192]],
    ["batched", [92, 92, 102]],
  ] as const) {
    it(`orders requests in a ${queue} queue`, async () => {
      const { sim, dc, callApi } = createSimulatorFixture({ timeScale: 1, queue });
      await callApi("POST", `${dc}/servers`, serverBody());
      await callApi("POST", `${dc}/servers`, serverBody());
      await getClock().tickAsync(20_000);
      await callApi("POST", `${dc}/volumes`, { properties: blankDisk });
      await getClock().runAllAsync();
      expect(getDoneTimes(sim)).to.deep.equal(expected);
    });
  }

  it("queues writes behind a BUSY server, and records it as down only while it reboots", async () => {
    const { sim, dc, callApi, getRequestStatus, addServer } = createSimulatorFixture({ timeScale: 1 });
    const { path, id } = addServer();
    const volume = sim.byHand("POST", `${dc}/volumes`, {
      properties: { size: 9, imageAlias: "debian:12", sshKeys: ["k"] },
    });
    await callApi("POST", `${path}/volumes`, { id: volume.id });
    const switched = await callApi("PATCH", path, { bootVolume: { id: volume.id }, ram: 2048 });
    await getClock().tickAsync(9000);
    expect((await getRequestStatus(switched)).status).to.equal("QUEUED");
    expect((await callApi("GET", path)).body.metadata.state).to.equal("BUSY");
    await getClock().runAllAsync();
    expect(sim.downtime).to.deep.equal([{ serverId: id, name: "db", cause: "bootVolume", from: 10, to: 40 }]);
    expect(sim.guests.get(id)).to.include({ imageName: "debian-12", ram: 2048, boots: 2 });
  });

  it("adds no reboot time to deleting the boot volume", async () => {
    const { sim, callApi, addServer } = createSimulatorFixture({ timeScale: 1 });
    await callApi("DELETE", addServer().volumes[0].path);
    await getClock().runAllAsync();
    expect(getDoneTimes(sim).at(-1)).to.equal(10);
    expect(sim.servers()[0].up).to.equal(false);
  });

  it("swaps the boot volume of a stopped server in 60 s", async () => {
    const { sim, dc, callApi, addServer } = createSimulatorFixture({ timeScale: 1 });
    const { path, volumes } = addServer();
    const { id } = sim.byHand("POST", `${dc}/volumes`, { properties: systemDisk });
    await callApi("POST", `${path}/stop`);
    await callApi("DELETE", `${path}/volumes/${volumes[0].id}`);
    await callApi("POST", `${path}/volumes`, { id });
    await callApi("PATCH", path, { bootVolume: { id } });
    await callApi("POST", `${path}/start`);
    await getClock().runAllAsync();
    expect(getDoneTimes(sim)).to.deep.equal([5, 15, 25, 30, 60]);
    expect(sim.servers()[0].runningVolumeId).to.equal(id);
  });

  it("preserves simulated time when timeScale changes", async () => {
    const { sim, dc, callApi } = createSimulatorFixture({ timeScale: 1 });
    await callApi("POST", `${dc}/servers`, serverBody());
    await getClock().tickAsync(41_000);
    sim.timeScale = 0.01;
    await getClock().tickAsync(499);
    expect(sim.pending).to.equal(1);
    await getClock().tickAsync(1);
    expect(getDoneTimes(sim)).to.deep.equal([91]);
  });

  it("opens a guest's ports only after bootSeconds", async () => {
    const { sim, addServer } = createSimulatorFixture({ timeScale: 1, guests: { ports: [80], bootSeconds: 12 } });
    const [ip] = addServer().nics[0].ips;
    await getClock().tickAsync(11_999);
    expect(sim.guests.answers(ip, 80)).to.equal(false);
    await getClock().tickAsync(1);
    expect(sim.guests.answers(ip, 80)).to.equal(true);
  });

  it("rate limits writes separately from reads, until Retry-After has passed", async () => {
    const { dc, callApi } = createSimulatorFixture({ rateLimit: { write: { perMinute: 6, burst: 1 } } });
    const renameDatacenter = () => callApi("PATCH", dc, { name: "x" });
    expect((await renameDatacenter()).headers["x-ratelimit-remaining"]).to.equal("0");
    const rateLimited = await renameDatacenter();
    expect([rateLimited.status, rateLimited.headers["retry-after"]]).to.deep.equal([429, "10"]);
    expect((await callApi("GET", dc)).status).to.equal(200);
    await getClock().tickAsync(10_000);
    expect((await renameDatacenter()).status).to.equal(202);
  });

  it("stalls a request for fault.seconds, or until it is released", async () => {
    const { sim, dc, callApi } = createSimulatorFixture({ timeScale: 1 });
    sim.inject({ fault: { type: "stall", seconds: 100 } });
    const stallHandle = sim.inject({ fault: { type: "stall" } });
    await callApi("POST", `${dc}/volumes`, { properties: blankDisk });
    await callApi("POST", `${dc}/volumes`, { properties: blankDisk });
    await getClock().tickAsync(500_000);
    stallHandle.release();
    await getClock().runAllAsync();
    expect(getDoneTimes(sim)).to.deep.equal([110, 500]);
  });

  it("can hide pending resources, and a NIC for nicMissingSeconds more", async () => {
    const unknowns = { getWhilePending: "404", listedWhilePending: false, nicMissingSeconds: 20 } as const;
    const { dc, callApi } = createSimulatorFixture({ timeScale: 1, unknowns });
    const path = `${dc}/servers/${(await callApi("POST", `${dc}/servers`, serverBody())).body.id}`;
    expect((await callApi("GET", path)).status).to.equal(404);
    expect((await callApi("GET", `${dc}/servers`)).body.items).to.have.length(0);
    await getClock().tickAsync(91_000);
    expect((await callApi("GET", `${path}/nics`)).body.items).to.have.length(0);
    await getClock().tickAsync(20_000);
    expect((await callApi("GET", `${path}/nics`)).body.items).to.have.length(1);
  });
});
