import { readFileSync } from "node:fs";
import { expect } from "chai";
import { imageIds } from "../../simulator";
import { findReplyViolations, findRequestViolations } from "../support/openapi";
import { getSharedPath, requireShared } from "../support/shared";
import { blankDisk, buildCubeBody, createSimulatorFixture, serverBody, sshRule, systemDisk } from "./fixture";

const readRecorded = (name: string) => JSON.parse(readFileSync(getSharedPath(`ionos/recorded/${name}.json`), "utf8"));

describe("The simulator against IONOS's documents", () => {
  const { sim, dc, callApi, addServer } = createSimulatorFixture();
  const responses: Record<string, any> = {};
  const violations: string[] = [];

  async function sendAndValidate(method: string, url: string, body?: unknown) {
    const response = await callApi(method, url, body);
    expect(response.status, `${method} ${url} ${JSON.stringify(response.body)}`).to.be.below(300);
    violations.push(...findReplyViolations(method, sim.calls.at(-1)?.path ?? "", response.status, response.body));
    await sim.idle();
    if (response.headers.location)
      expect((await sendAndValidate("GET", response.headers.location)).metadata.status).to.equal("DONE");
    return response.body;
  }

  before(async function () {
    requireShared(this);
    const createdPaths: string[] = [];
    const createResource = async (name: string, url: string, body: object) => {
      const accepted = await sendAndValidate("POST", url, "properties" in body ? body : { properties: body });
      const path = `${url}/${accepted.id}`;
      responses[`${name}.accepted`] = accepted;
      responses[`${name}.available`] = await sendAndValidate("GET", path);
      await sendAndValidate("GET", `${url}?depth=10`);
      createdPaths.unshift(path);
      return path;
    };
    const targets = [{ ip: "127.0.1.1", port: 80, weight: 1 }];
    const balancing = { name: "web", algorithm: "RANDOM", protocol: "HTTP", targets };
    await createResource("datacenter", "/datacenters", { location: "de/fra/2" });
    await createResource("lan", `${dc}/lans`, { name: "v6", public: true, ipv6CidrBlock: "AUTO" });
    const block = await createResource("ipblock", "/ipblocks", { name: "ips", location: "de/fra", size: 2 });
    const server = await createResource("server", `${dc}/servers`, serverBody({}, {}, [sshRule]));
    const nic = await createResource("nic", `${server}/nics`, {
      lan: 3,
      ips: responses["ipblock.accepted"].properties.ips,
    });
    await createResource("firewallrule", `${nic}/firewallrules`, sshRule);
    await createResource("blank", `${dc}/volumes`, blankDisk);
    const volume = await createResource("volume", `${dc}/volumes`, systemDisk);
    await sendAndValidate("POST", `${server}/volumes`, { id: responses["volume.accepted"].id });
    await createResource("group", `${dc}/securitygroups`, { name: "web" });
    for (const path of [server, nic])
      await sendAndValidate("PUT", `${path}/securitygroups`, { ids: [responses["group.accepted"].id] });
    for (const path of [dc, server, volume, block])
      await createResource("label", `${path}/labels`, { key: "a", value: "b" });
    const balancer = await createResource("nlb", `${dc}/networkloadbalancers`, {
      name: "lb",
      listenerLan: 1,
      targetLan: 2,
    });
    const rule = await createResource("nlb-rule", `${balancer}/forwardingrules`, {
      ...balancing,
      listenerIp: "127.0.1.2",
      listenerPort: 80,
    });
    const group = await createResource("targetgroup", "/targetgroups", {
      ...balancing,
      httpHealthCheck: { matchType: "STATUS_CODE", response: "200" },
    });
    for (const path of [rule, group]) await sendAndValidate("PATCH", path, { targets: [] });
    const cluster = await createResource("k8s", "/k8s", { name: "k" });
    await createResource("pool", `${cluster}/nodepools`, {
      name: "p",
      datacenterId: dc.split("/")[2],
      nodeCount: 1,
      coresCount: 2,
      ramSize: 2048,
      availabilityZone: "AUTO",
      storageType: "SSD",
      storageSize: 20,
    });
    await sendAndValidate("PUT", cluster, { properties: { name: "k", k8sVersion: "1.33.3" } });
    sim.upgradeKubernetesPatch(responses["k8s.accepted"].id);
    expect((await sendAndValidate("GET", cluster)).properties.k8sVersion).to.equal("1.33.4");
    const snapshot = await sendAndValidate("POST", `${volume}/create-snapshot`, { properties: { name: "backup" } });
    createdPaths.push(`/snapshots/${snapshot.id}`);
    // Out of band, as the OpenAPI file requires a volume's `size`, which IONOS's Terraform provider forbids for a Cube.
    const cube = `${dc}/servers/${sim.byHand("POST", `${dc}/servers`, buildCubeBody()).id}`;
    for (const action of ["suspend", "resume"]) await sendAndValidate("POST", `${cube}/${action}`);
    const listPaths = [
      "/images",
      "/snapshots",
      "/templates",
      "/locations",
      "/contracts",
      "/labels",
      "/requests",
      "/ipblocks",
    ];
    const resourcePaths = [dc, "/locations/de/fra", `/images/${imageIds.debian12}`];
    for (const path of [...listPaths, ...resourcePaths]) await sendAndValidate("GET", `${path}?depth=10`);
    for (const path of ["/k8s/versions", "/k8s/versions/default", `${cluster}/kubeconfig`])
      await sendAndValidate("GET", path);
    for (const path of createdPaths) await sendAndValidate("DELETE", path);
  });

  it("returns responses that conform to the OpenAPI file, for conforming requests", () => {
    expect([...new Set([...violations, ...findRequestViolations(sim.calls)])]).to.deep.equal([]);
  });

  it("is checked by a validator that detects invalid requests", () => {
    const getViolations = (method, path, body?, query = {}) =>
      findRequestViolations([{ method, path, body, query }]).join();
    expect(getViolations("GET", "/servers")).to.contain("no such operation");
    expect(getViolations("GET", dc, undefined, { dept: "1" })).to.contain("dept");
    expect(getViolations("POST", `${dc}/lans`, { properties: { _public: true } })).to.contain("_public");
    expect(getViolations("PATCH", `${dc}/lans/1`, { ipv4CidrBlock: "x" })).to.contain("ipv4CidrBlock");
    expect(getViolations("POST", `${dc}/servers`, serverBody({ size: "20" }))).to.contain("size");
    expect(getViolations("PATCH", `${dc}/volumes/1`, { name: "x" })).to.equal("");
  });

  it("has every field of the recorded responses, with their types and states", () => {
    for (const file of Object.keys(readRecorded("index").files)) {
      const name = file.replace(".json", "");
      const [expected, actual] = [readRecorded(name), responses[name]];
      expect([actual.type, actual.metadata.state], name).to.deep.equal([expected.type, expected.metadata.state]);
      for (const section of ["metadata", "properties", "entities"].filter((key) => expected[key])) {
        expect(actual[section], name).to.include.all.keys(Object.keys(expected[section]));
        for (const [key, value] of Object.entries(expected[section])) {
          if (value !== null && actual[section][key] !== null)
            expect(typeof actual[section][key], `${name} ${key}`).to.equal(typeof value);
        }
      }
    }
  });

  it("leaves the same defaults unfilled as the recorded 202s", () => {
    const { name: _, ...volume } = readRecorded("volume.accepted").properties;
    expect(responses["blank.accepted"].properties).to.deep.include({ ...volume, size: blankDisk.size });
    expect(responses["firewallrule.accepted"].properties).to.include({ type: null, ipVersion: null });
    expect(responses["volume.available"].properties).to.include({
      bus: null,
      bootOrder: "NONE",
      availabilityZone: "AUTO",
    });
  });

  it("returns the recorded error messages", async () => {
    const [, password, readOnly] = readRecorded("errors").http.map(({ body }) => body);
    addServer();
    expect((await callApi("PATCH", `${dc}/lans/2`, { ipv4CidrBlock: "x" })).body).to.deep.equal(readOnly);
    const { body } = await callApi("POST", `${dc}/volumes`, { properties: { ...blankDisk, imagePassword: "short" } });
    expect(body.messages).to.deep.equal([password.messages[0], password.messages[2]]);
  });
});
