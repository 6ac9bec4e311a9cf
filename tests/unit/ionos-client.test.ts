import { inspect } from "node:util";
import { expect } from "chai";
import { IonosClient } from "../../provider/clients/ionos/client";
import { resolveConnection } from "../../provider/clients/ionos/credentials";
import { DatacenterClient } from "../../provider/clients/ionos/datacenter";
import { ApiError, isDefinite, RequestFailed, RequestTimedOut } from "../../provider/clients/ionos/errors";
import { httpTransport, type Transport } from "../../provider/clients/ionos/transport";
import type { Write } from "../../provider/model/writes";
import { Simulator, type SimulatorOptions, unknownValues } from "../../simulator";
import { blankDisk, serverBody, systemDisk, useFakeTimers } from "../simulator/fixture";
import { withHttpStub } from "../support/http-stub";

const TIMEOUTS = { createSeconds: 10_800, updateSeconds: 3600, deleteSeconds: 3600, apiSeconds: 300 };
const PASSWORD = "Sup3rSecretPassw0rd";
const buildVolumeWrite = (name = "data"): Write => ({ kind: "createVolume", properties: { ...blankDisk, name } });
const SECRET_WRITE: Write = { kind: "createVolume", properties: { ...systemDisk, imagePassword: PASSWORD } };

function createClient(env: NodeJS.ProcessEnv, transport: Transport): IonosClient {
  return new IonosClient(() => resolveConnection(() => undefined, env), transport);
}

function getRejection(promise: Promise<unknown>): Promise<any> {
  return promise.then(
    () => expect.fail("Expected a rejection"),
    (error) => error,
  );
}

describe("The IONOS client", () => {
  const clock = useFakeTimers();

  function createFixture(options: SimulatorOptions = {}, extraEnv: NodeJS.ProcessEnv = {}, useCache = false) {
    const sim = new Simulator(options);
    const { id } = sim.createDatacenter();
    const env = { ...sim.env, ...extraEnv };
    const sendTimesMs: number[] = [];
    const transport: Transport = ({ method, url, headers, body }) => {
      sendTimesMs.push(Date.now());
      return sim.handle({ method, url, headers, body: body && JSON.parse(body) });
    };
    const createDatacenterClient = () =>
      new DatacenterClient(createClient(env, transport), id, "db", TIMEOUTS, useCache);
    return {
      sim,
      createDatacenterClient,
      datacenter: createDatacenterClient(),
      sendTimesMs,
      path: `/datacenters/${id}`,
    };
  }

  async function runOnFakeClock<T>(promise: Promise<T>): Promise<T> {
    let isSettled = false;
    const markSettled = () => {
      isSettled = true;
    };
    promise.then(markSettled, markSettled);
    while (!isSettled) await clock().nextAsync();
    return promise;
  }

  const getFailure = (promise: Promise<unknown>) => runOnFakeClock(getRejection(promise));

  describe("unlike the SDK's transport", () => {
    it("sends a call without sleeping first", async () => {
      const { datacenter, sendTimesMs } = createFixture();
      const start = Date.now();
      expect(await runOnFakeClock(datacenter.getLocation())).to.equal("de/fra");
      expect(sendTimesMs).to.deep.equal([start]);
    });

    it("sends and reads `public` under that name", async () => {
      const { datacenter, sim } = createFixture();
      await runOnFakeClock(
        datacenter.perform({ kind: "createLan", properties: { name: "front", public: true } }, "db"),
      );
      expect(sim.writes[0].body).to.deep.equal({ properties: { name: "front", public: true } });
      expect((await runOnFakeClock(datacenter.listLans())).find(({ name }) => name === "front")?.public).to.equal(true);
    });

    it("encodes special characters in a filter", async () => {
      const { datacenter, sim, path } = createFixture();
      for (const name of ["a&b =c+ü", "a"])
        sim.byHand("POST", `${path}/volumes`, { properties: { ...blankDisk, name } });
      expect((await runOnFakeClock(datacenter.listVolumes("a&b =c+ü"))).map(({ name }) => name)).to.deep.equal([
        "a&b =c+ü",
      ]);
    });

    it("sends the contract number without quotes, also while it polls", async () => {
      const { datacenter, sim } = createFixture({ contractNumber: 42 }, { IONOS_CONTRACT_NUMBER: "42" });
      await runOnFakeClock(datacenter.perform(buildVolumeWrite(), "db"));
      expect(sim.reads.map(({ path }) => path).join()).to.include("/status");
      expect(sim.calls.filter(({ status }) => status >= 300)).to.deep.equal([]);
    });

    it("sends nulls, and fields that the SDK's types lack", async () => {
      const { datacenter, sim, path } = createFixture();
      const { id } = sim.byHand("POST", `${path}/servers`, serverBody());
      const properties = { vnet: "net-1", dhcpv6: null };
      const nicId = sim.servers()[0].nics[0].id;
      await runOnFakeClock(datacenter.perform({ kind: "patchNic", serverId: id, nicId, properties }, "db"));
      expect(sim.writes[0].body).to.deep.equal(properties);
      expect((await runOnFakeClock(datacenter.getServer(id)))?.nics[0].vnet).to.equal("net-1");
    });

    it("keeps the token and the request's secrets out of every kind of error", async () => {
      const message = `bad value ${PASSWORD}`;
      for (const fault of [
        { type: "status", status: 422, message },
        { type: "fail", message },
        { type: "drop" },
      ] as const) {
        const { datacenter, sim } = createFixture();
        sim.inject({ method: "POST", times: Infinity, fault });
        const error = await getFailure(datacenter.perform(SECRET_WRITE, "db-1: create"));
        expect(inspect(error, { depth: null, showHidden: true }) + JSON.stringify(error))
          .to.include("db-1: create")
          .and.not.include(PASSWORD)
          .and.not.include(sim.auth.token);
      }
    });

    it("redacts secrets in the failure of an earlier run's request", async () => {
      const { datacenter, createDatacenterClient, sim } = createFixture({ timeScale: 1 });
      sim.inject({ method: "POST", fault: { type: "fail", message: `bad value ${PASSWORD}` } });
      await runOnFakeClock(datacenter.submit(SECRET_WRITE, "db"));
      const later = createDatacenterClient();
      const [request] = await runOnFakeClock(later.listPendingRequests());
      const log: string[] = [];
      expect(await runOnFakeClock(later.waitForRequest(request, (line) => log.push(line)))).to.equal(false);
      expect(log.join()).to.include("bad value [secret]");
    });
  });

  describe("when a reply is lost or is an error", () => {
    const errors = [500, 502, 503, 504].map((status) => ({ type: "status", status }) as const);
    for (const fault of [...errors, { type: "drop" } as const]) {
      const faultName = "status" in fault ? `a ${fault.status}` : "a dropped connection";
      it(`creates one volume after ${faultName}, whether or not the POST arrived`, async () => {
        for (const accept of [true, false]) {
          const { datacenter, sim } = createFixture();
          sim.inject({ method: "POST", fault: { ...fault, accept } });
          const id = await runOnFakeClock(datacenter.perform(buildVolumeWrite(), "db"));
          expect(sim.volumes().map((volume) => volume.id)).to.deep.equal([id]);
          expect(sim.writes).to.have.length(accept ? 1 : 2);
        }
      });
    }

    it("distinguishes the lost replies of two POSTs to one URL", async () => {
      const { datacenter, sim } = createFixture();
      sim.inject({ method: "POST", times: 2, fault: { type: "status", status: 504, accept: true } });
      const ids = await runOnFakeClock(
        Promise.all(["a", "b"].map((name) => datacenter.perform(buildVolumeWrite(name), "db"))),
      );
      expect(sim.volumes().map(({ name, id }) => [name, id])).to.have.deep.members([
        ["a", ids[0]],
        ["b", ids[1]],
      ]);
    });

    it("does not claim another client's PATCH of the same server", async () => {
      const { datacenter, createDatacenterClient, sim, path } = createFixture();
      const serverId = sim.byHand("POST", `${path}/servers`, serverBody()).id;
      await runOnFakeClock(
        createDatacenterClient().perform({ kind: "patchServer", serverId, properties: { name: "other" } }, "them"),
      );
      sim.inject({ method: "PATCH", fault: { type: "status", status: 502 } });
      await runOnFakeClock(datacenter.perform({ kind: "patchServer", serverId, properties: { cores: 4 } }, "db"));
      expect(sim.servers()[0].properties.cores).to.equal(4);
    });

    it("reboots once when the reply to a reboot is lost", async () => {
      const { datacenter, sim, path } = createFixture();
      const serverId = sim.byHand("POST", `${path}/servers`, serverBody()).id;
      sim.inject({ method: "POST", fault: { type: "drop", accept: true } });
      await runOnFakeClock(datacenter.perform({ kind: "reboot", serverId }, "db"));
      expect(sim.downtime).to.have.length(1);
    });

    it("honours Retry-After", async () => {
      const { datacenter, sim, sendTimesMs } = createFixture();
      sim.inject({ fault: { type: "status", status: 429, retryAfter: 37 } });
      await runOnFakeClock(datacenter.getLocation());
      expect(sendTimesMs[1] - sendTimesMs[0]).to.be.within(37_000, 38_000);
    });

    for (const status of [429, 503]) {
      it(`fails within apiSeconds on a ${status} whose Retry-After is longer, and delays no other call`, async () => {
        const { datacenter, sim } = createFixture({ timeScale: 1 });
        const fault = sim.inject({ times: Infinity, fault: { type: "status", status, retryAfter: 3600 } });
        for (const call of [() => datacenter.getLocation(), () => datacenter.perform(buildVolumeWrite(), "db")]) {
          const error = await getFailure(call());
          expect(error.message).to.include(String(status)).and.include("Retry-After: 3600");
          expect(isDefinite(error)).to.equal(false);
        }
        fault.remove();
        expect(await runOnFakeClock(datacenter.getLocation())).to.equal("de/fra");
        expect(sim.now).to.be.below(300);
      });
    }

    it("stays within a rate limit by its headers", async () => {
      const { datacenter, sim } = createFixture({ rateLimit: { write: { perMinute: 30, burst: 5 } } });
      await runOnFakeClock(
        Promise.all(Array.from({ length: 20 }, (_, i) => datacenter.perform(buildVolumeWrite(`d${i}`), "db"))),
      );
      expect(sim.volumes()).to.have.length(20);
      expect(sim.calls.filter(({ status }) => status === 429)).to.deep.equal([]);
    });

    it("retries a read within apiSeconds, and then reports the last status", async () => {
      const { datacenter, sim, sendTimesMs } = createFixture();
      sim.inject({ times: Infinity, fault: { type: "status", status: 500 } });
      const error = await getFailure(datacenter.listServers());
      expect(error.message).to.match(/^db: read servers: IONOS answered 500 to GET /);
      expect(Number(sendTimesMs.at(-1)) - sendTimesMs[0]).to.be.within(285_000, 300_000);
      expect(isDefinite(error)).to.equal(false);
    });

    it("treats a 404 on a delete as success, and a 401 as an error", async () => {
      const { datacenter, sim } = createFixture();
      const volumeId = "00000000-0000-4000-8000-00000000dead";
      await runOnFakeClock(datacenter.perform({ kind: "deleteVolume", volumeId }, "db"));
      expect(await runOnFakeClock(datacenter.getVolume(volumeId))).to.equal(undefined);
      sim.auth.expire();
      for (const call of [
        () => datacenter.perform({ kind: "deleteVolume", volumeId }, "db"),
        () => datacenter.getVolume(volumeId),
      ]) {
        expect((await getFailure(call())).message).to.match(/answered 401 .*Renew IONOS_TOKEN/);
      }
    });

    it("deletes a server without the volumes that are attached to it", async () => {
      const { datacenter, sim, path } = createFixture();
      const serverId = sim.byHand("POST", `${path}/servers`, serverBody()).id;
      await runOnFakeClock(datacenter.perform({ kind: "deleteServer", serverId }, "db"));
      expect([sim.servers().length, sim.volumes().length]).to.deep.equal([0, 1]);
    });
  });

  for (const requestList of unknownValues.requestList) {
    describe(`when a reply is lost and the request list is ${requestList}`, () => {
      const visibilities = [
        {},
        { listedWhilePending: false, getWhilePending: "404" },
        { listLagSeconds: 15 },
        { listLagSeconds: 15, requestFilterUtcOffsetHours: -5 },
      ] as const;
      for (const visibility of visibilities) {
        it(`creates one server, and waits for it, with ${JSON.stringify(visibility)}`, async () => {
          for (const accept of [true, false]) {
            const { datacenter, sim, path } = createFixture({ timeScale: 1, unknowns: { requestList, ...visibility } });
            const namesakeId = sim.byHand("POST", `${path}/servers`, serverBody()).id;
            await clock().tickAsync(5000);
            await runOnFakeClock(datacenter.perform(buildVolumeWrite(), "db"));
            sim.inject({ method: "POST", fault: { type: "drop", accept } });
            const id = await runOnFakeClock(datacenter.perform({ kind: "createServer", body: serverBody() }, "db"));
            expect(sim.servers().map((server) => [server.id, server.pending])).to.have.deep.members([
              [namesakeId, false],
              [id, false],
            ]);
          }
        });
      }

      it("reports a create that fails afterwards", async () => {
        const { datacenter, sim } = createFixture({ timeScale: 1, unknowns: { requestList } });
        sim.inject({ method: "POST", fault: { type: "drop", accept: true } });
        sim.inject({ method: "POST", fault: { type: "fail" } });
        expect(await getFailure(datacenter.perform(buildVolumeWrite(), "db"))).to.be.instanceOf(RequestFailed);
        expect(sim.writes).to.have.length(1);
      });

      for (const accept of [true, false]) {
        it(`applies each other write once if it was ${accept ? "accepted" : "not accepted"}`, async () => {
          const { datacenter, sim, path } = createFixture({ timeScale: 1, unknowns: { requestList } });
          const serverId = sim.byHand("POST", `${path}/servers`, serverBody()).id;
          const volumeId = sim.byHand("POST", `${path}/volumes`, { properties: blankDisk }).id;
          const expectedStates: [Write, object][] = [
            [
              { kind: "reboot", serverId },
              { up: true, boots: 2 },
            ],
            [{ kind: "attach", serverId, volumeId }, { volumeCount: 2 }],
            [{ kind: "stop", serverId }, { up: false }],
            [{ kind: "detach", serverId, volumeId }, { volumeCount: 1 }],
            [
              { kind: "start", serverId },
              { up: true, boots: 3 },
            ],
          ];
          for (const [write, expected] of expectedStates) {
            sim.inject({ fault: { type: "status", status: 504, accept } });
            await runOnFakeClock(datacenter.perform(write, "db"));
            const [server] = sim.servers();
            expect({ ...server, volumeCount: server.volumes.length }, write.kind).to.include(expected);
          }
          await runOnFakeClock(sim.idle());
          expect(sim.servers()[0].boots).to.equal(3);
        });
      }
    });
  }

  describe("a label write", () => {
    for (const duplicateLabel of unknownValues.duplicateLabel) {
      it(`waits while the resource is BUSY, and replaces a value with duplicateLabel ${duplicateLabel}`, async () => {
        const unknowns = { duplicateLabel, labelWhileBusy: "refused", labelPutWithKey: "refused" } as const;
        const { datacenter, sim, path } = createFixture({ timeScale: 1, unknowns });
        const id = sim.byHand("POST", `${path}/servers`, serverBody()).id;
        const label = { on: "server", id, key: "owner" } as const;
        const expectedLabels: [Write, object][] = [
          [{ ...label, kind: "addLabel", value: "a" }, { owner: "a" }],
          [{ ...label, kind: "addLabel", value: "b" }, { owner: "b" }],
          [{ ...label, kind: "changeLabel", value: "c" }, { owner: "c" }],
          [{ ...label, kind: "deleteLabel" }, {}],
        ];
        for (const [write, expected] of expectedLabels) {
          await runOnFakeClock(datacenter.submit({ kind: "reboot", serverId: id }, "db"));
          await runOnFakeClock(datacenter.perform(write, "db"));
          expect(sim.servers()[0].labels).to.deep.equal(expected);
        }
      });
    }

    it("fails with IONOS's reason if the resource is idle", async () => {
      const { datacenter } = createFixture();
      const write: Write = { kind: "addLabel", on: "datacenter", id: datacenter.id, key: "a b", value: "v" };
      expect((await getFailure(datacenter.perform(write, "db"))).message).to.include("422 to POST");
    });
  });

  describe("beforeSend", () => {
    const buildLabelWrite = (id: string): Write => ({ kind: "addLabel", on: "datacenter", id, key: "k", value: "v" });

    it("runs before every attempt of a write, and may read", async () => {
      const { datacenter, sim } = createFixture();
      for (const write of [buildVolumeWrite(), buildLabelWrite(datacenter.id)]) {
        sim.clearRecord();
        sim.inject({ method: "POST", times: 2, fault: { type: "status", status: 429 } });
        await runOnFakeClock(datacenter.submit(write, "db", async () => void (await datacenter.getLocation())));
        const methods = sim.calls.filter(({ path }) => !path.startsWith("/requests")).map(({ method }) => method);
        expect(methods).to.deep.equal(["GET", "POST", "GET", "POST", "GET", "POST"]);
      }
    });

    it("prevents the write by throwing, with its error unchanged and no retry", async () => {
      const { datacenter, sim } = createFixture();
      const writes: Write[] = [{ kind: "deleteVolume", volumeId: "1" }, buildLabelWrite(datacenter.id)];
      for (const write of writes) {
        for (const error of [404, 422, 503].map((status) => new ApiError("read failed", status))) {
          const errors = [error];
          expect(await getFailure(datacenter.perform(write, "db", () => Promise.reject(errors.pop())))).to.equal(error);
        }
      }
      expect(sim.calls).to.deep.equal([]);
    });
  });

  describe("reads", () => {
    it("follow pages that are smaller than requested, with one read per page", async () => {
      const { datacenter, sim, path } = createFixture({ unknowns: { pageLimit: 2 } });
      const names = ["a", "b", "c", "d"];
      for (const name of names) sim.byHand("POST", `${path}/volumes`, { properties: { ...blankDisk, name } });
      expect((await runOnFakeClock(datacenter.listVolumes())).map(({ name }) => name)).to.have.members(names);
      expect(sim.reads).to.have.length(2);
    });

    it("return a resource's labels while the label list is empty", async () => {
      const { datacenter } = createFixture({ unknowns: { labelList: "empty" } });
      const id = String(await runOnFakeClock(datacenter.perform(buildVolumeWrite(), "db")));
      for (const value of ["old", "new"]) {
        await runOnFakeClock(datacenter.perform({ kind: "addLabel", on: "volume", id, key: "owner", value }, "db"));
      }
      expect(await runOnFakeClock(datacenter.getLabels("volume", id))).to.deep.equal({ owner: "new" });
      expect(await runOnFakeClock(datacenter.getLabel("volume", id, "owner"))).to.equal("new");
      expect(await runOnFakeClock(datacenter.getLabel("datacenter", datacenter.id, "owner"))).to.equal(undefined);
      expect(await runOnFakeClock(datacenter.getLabels("server", id))).to.deep.equal({});
    });

    it("return an unlisted snapshot by id", async () => {
      const { datacenter, sim, path } = createFixture({ unknowns: { snapshotList: "forbidden" } });
      const volumeId = sim.byHand("POST", `${path}/volumes`, { properties: blankDisk }).id;
      const { id } = sim.byHand("POST", `${path}/volumes/${volumeId}/create-snapshot`, {
        properties: { name: "base" },
      });
      const images = await runOnFakeClock(datacenter.listImages([id, "ubuntu:24.04"]));
      expect(images.filter(({ kind }) => kind === "snapshot").map((image) => image.id)).to.deep.equal([id]);
    });

    it("return the resources of completed creates, and identify failed ones", async () => {
      const { datacenter, sim } = createFixture({ timeScale: 1 });
      const sinceMs = Date.now();
      const server = await runOnFakeClock(
        datacenter.submit({ kind: "createServer", body: serverBody({ name: "tag" }) }, "db"),
      );
      await runOnFakeClock(server.finished);
      expect(server.entity?.entities?.nics.items.map(({ id }) => id)).to.deep.equal([sim.servers()[0].nics[0].id]);
      const lanId = await runOnFakeClock(datacenter.perform({ kind: "createLan", properties: { name: "tag" } }, "db"));
      await runOnFakeClock(datacenter.perform(buildVolumeWrite("other"), "db"));
      sim.inject({ method: "POST", fault: { type: "fail" } });
      const failed = await runOnFakeClock(datacenter.submit(buildVolumeWrite("tag"), "db"));
      await getFailure(failed.finished);

      const created = await runOnFakeClock(datacenter.listCreatedResources('"tag"', sinceMs));
      expect(created.map(({ kind, id }) => [kind, id])).to.have.deep.members([
        ["server", server.id],
        ["lan", lanId],
      ]);
      expect(await runOnFakeClock(datacenter.hasCreateFailed(String(failed.id), "tag"))).to.equal(true);
      expect(await runOnFakeClock(datacenter.hasCreateFailed(String(server.id), "tag"))).to.equal(false);
    });

    it("return no requests and no contract on a 403", async () => {
      const { datacenter, sim } = createFixture();
      expect(await runOnFakeClock(datacenter.getContract())).to.include({ number: sim.contractNumber });
      sim.inject({ times: Infinity, fault: { type: "status", status: 403 } });
      expect(await runOnFakeClock(datacenter.getContract())).to.equal(undefined);
      expect(await runOnFakeClock(datacenter.listPendingRequests())).to.deep.equal([]);
      expect(await runOnFakeClock(datacenter.listCreatedResources("tag", 0))).to.deep.equal([]);
    });

    it("are cached on request for 30 s, and not after a write", async () => {
      const { datacenter, sim } = createFixture({}, {}, true);
      const countReads = async () => {
        await runOnFakeClock(datacenter.listLans());
        return sim.reads.filter(({ path }) => path.endsWith("/lans")).length;
      };
      expect(await countReads()).to.equal(1);
      await clock().tickAsync(20_000);
      expect(await countReads()).to.equal(1);
      await clock().tickAsync(20_000);
      expect(await countReads()).to.equal(2);
      await runOnFakeClock(datacenter.perform(buildVolumeWrite(), "db"));
      expect(await countReads()).to.equal(3);
    });
  });

  describe("while it waits for a request", () => {
    for (const statusMissing of unknownValues.statusMissing) {
      for (const requestList of unknownValues.requestList)
        it(`distinguishes success from failure with statusMissing ${statusMissing} and requestList ${requestList}`, async () => {
          const { datacenter, sim } = createFixture({ timeScale: 1, unknowns: { statusMissing, requestList } });
          await runOnFakeClock(datacenter.perform(buildVolumeWrite(), "db"));
          expect(sim.volumes()[0].pending).to.equal(false);

          sim.inject({ method: "POST", fault: { type: "fail", message: "[VDC-5-0] no reason" } });
          const error = await getFailure(datacenter.perform(buildVolumeWrite("other"), "db-1: create volume other"));
          expect(error).to.be.instanceOf(RequestFailed);
          expect(error.message).to.include(`db-1: create volume other: request ${sim.writes[1].requestId} failed`);
          expect(error.message).to.include("[VDC-5-0] no reason");
        });
    }

    for (const requestList of unknownValues.requestList) {
      it(`reports the outcome of each concurrent request promptly with requestList ${requestList}`, async () => {
        const { datacenter, sim } = createFixture({ timeScale: 1, unknowns: { requestList } });
        sim.inject({ method: "POST", skip: 1, fault: { type: "fail" } });
        const results = await runOnFakeClock(
          Promise.allSettled(["a", "b", "c"].map((name) => datacenter.perform(buildVolumeWrite(name), "db"))),
        );
        expect(results.map(({ status }) => status)).to.deep.equal(["fulfilled", "rejected", "fulfilled"]);
        expect(sim.volumes().map(({ pending }) => pending)).to.deep.equal([false, false]);
        expect(sim.now).to.be.below(120);
      });
    }

    it("falls back to status URLs when the request list starts to fail", async () => {
      const { datacenter, sim } = createFixture({ timeScale: 1 });
      sim.inject({ path: /^\/requests$/, skip: 2, times: Infinity, fault: { type: "status", status: 500 } });
      await runOnFakeClock(Promise.all(["a", "b"].map((name) => datacenter.perform(buildVolumeWrite(name), "db"))));
      expect(sim.volumes().map(({ pending }) => pending)).to.deep.equal([false, false]);
      expect(sim.now).to.be.below(120);
    });

    it("reports an unknown outcome after apiSeconds when no request can be read", async () => {
      const { datacenter, sim } = createFixture({ timeScale: 1 });
      sim.inject({ path: /^\/requests/, times: Infinity, fault: { type: "status", status: 403 } });
      const error = await getFailure(datacenter.perform(buildVolumeWrite(), "db"));
      expect(error).to.be.instanceOf(RequestTimedOut);
      expect(error.message).to.include(`no status for request ${sim.writes[0].requestId}`);
      expect(sim.now).to.be.within(300, 310);
    });

    it("waits for a two-hour create with at most one read in four seconds", async () => {
      const { datacenter, sim } = createFixture({ timeScale: 1 });
      sim.inject({ method: "POST", fault: { type: "stall", seconds: 7200 } });
      await runOnFakeClock(datacenter.perform(buildVolumeWrite(), "db"));
      expect(sim.now).to.be.within(7200, 7220);
      expect(sim.reads.length).to.be.below(1800);
    });

    it("times out each request separately, and writes nothing after a timeout", async () => {
      const { datacenter, sim } = createFixture({ timeScale: 1 });
      sim.inject({ method: "POST", fault: { type: "stall" } });
      const error = await getFailure(datacenter.perform(buildVolumeWrite(), "db"));
      expect(error).to.be.instanceOf(RequestTimedOut);
      expect(error.message).to.include("after 10800 s").and.include("timeouts.createSeconds");
      expect(isDefinite(error)).to.equal(false);
      await runOnFakeClock(datacenter.perform(buildVolumeWrite("later"), "db"));
      expect(sim.writes.map(({ method }) => method)).to.deep.equal(["POST", "POST"]);
    });

    it("reports an expired token as a 401, and not as the request's outcome", async () => {
      const { datacenter, sim } = createFixture({ timeScale: 1 });
      const { finished } = await runOnFakeClock(datacenter.submit(buildVolumeWrite(), "db-1: create"));
      sim.auth.expire();
      const error = await getFailure(finished);
      expect(error).to.be.instanceOf(ApiError).and.include({ status: 401 });
      expect(error.message).to.include(`db-1: create: wait for request ${sim.writes[0].requestId}`);
      expect(isDefinite(error)).to.equal(false);
    });
  });
});

describe("The HTTP transport", () => {
  const sendGet = (url: string, timeoutMs = 60_000) =>
    httpTransport({ method: "GET", url, headers: {}, insecure: false, timeoutMs });

  it("times out on a server that never responds", async () => {
    const error = await withHttpStub(
      () => {},
      (url) => getRejection(sendGet(url, 1000)),
    );
    expect(error.message).to.equal("timeout after 1 s");
  });

  for (const status of [200, 404]) {
    it(`rejects an HTML page with status ${status}`, async () => {
      const error = await withHttpStub(
        (_, response) => response.writeHead(status, { "Content-Type": "text/html" }).end("<h1>Sign in</h1>"),
        (url) => getRejection(sendGet(url)),
      );
      expect(error.message).to.include("check the endpoint and any proxy");
    });
  }

  it("follows no redirect, and gives header names in lower case", async () => {
    const reply = await withHttpStub(
      (_, response) => response.writeHead(307, { Location: "/elsewhere", "Retry-After": "3" }).end(),
      sendGet,
    );
    expect([reply.status, reply.headers["retry-after"]]).to.deep.equal([307, "3"]);
  });
});
