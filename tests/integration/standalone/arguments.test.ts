// `check` and `diff` called directly, against the simulator: these cases need no engine.
import { gunzipSync, gzipSync } from "node:zlib";
import { expect } from "chai";
import { IonosClient } from "../../../provider/clients/ionos/client";
import { resolveConnection } from "../../../provider/clients/ionos/credentials";
import { httpTransport } from "../../../provider/clients/ionos/transport";
import { chooseVersion } from "../../../provider/handlers/kubernetes-cluster/versions";
import { SecretMasker } from "../../../provider/report/secrets";
import { createStandaloneProviders } from "../../../provider/resources/standalone";
import { encodeUserData } from "../../../provider/resources/standalone/boot-volume-source";
import { Simulator } from "../../../simulator";
import { UNKNOWN } from "../../../spec/unknown";
import { OPEN_PORT, SSH_KEY } from "../../support/args";

const NO_SUCH_ID = "11111111-1111-4111-8111-111111111111";

describe("The arguments of standalone resources", () => {
  let sim: Simulator;
  let validArgs: Record<string, any>;

  before(async () => {
    sim = await new Simulator().start();
    const { id: datacenterId } = sim.createDatacenter();
    const serverId = sim.byHand("POST", `/datacenters/${datacenterId}/servers`, {
      properties: { cores: 1, ram: 1024 },
    }).id;
    const pool = { name: "a", datacenterId, nodeCount: 2, coresCount: 2, ramSize: 4096, storageSize: 100 };
    validArgs = {
      Server: { datacenterId, cores: 2, ram: 2048 },
      Nic: { datacenterId, serverId, lan: 1, firewallRules: [OPEN_PORT] },
      BootVolume: { datacenterId, serverId, image: "ubuntu:24.04", size: 20, sshKeys: [SSH_KEY] },
      KubernetesCluster: { k8sVersion: "1.32", nodePools: [pool] },
    };
  });

  after(() => sim.stop());

  async function getCheckErrors(type: string, changes: object, olds = {}): Promise<string> {
    const ionos = new IonosClient(() => resolveConnection(() => undefined, sim.env), httpTransport);
    const provider = createStandaloneProviders({ ionos, log: () => {} } as any, new SecretMasker())[type];
    const identity = { organization: "o", urn: `urn:pulumi:s::p::${type}::x` };
    const { failures = [] } = await provider.check(olds, { ...validArgs[type], ...changes, identity });
    return failures.map(({ reason }) => reason).join("\n");
  }

  const cases: [string, string, object, ...string[]][] = [
    ["Server", "a misspelt key and a bad size at once", { core: 2, ram: 1000 }, 'Did you mean "cores"', "ram: must"],
    ["Server", "a CPU family on a VCPU server", { type: "VCPU", cpuFamily: "AMD_EPYC" }, "cpuFamily: a VCPU"],
    ["Server", "a datacenter that does not exist", { datacenterId: NO_SUCH_ID }, "datacenterId: IONOS has no"],
    ["Nic", "a LAN that does not exist", { lan: 9 }, "lan: the datacenter has no LAN 9"],
    ["Nic", "a server that does not exist", { serverId: NO_SUCH_ID }, "serverId: the datacenter has no server"],
    ["Nic", "a public address that is not reserved", { ips: ["127.0.0.9"] }, "ips: 127.0.0.9 is in none"],
    ["Nic", "a reversed port range", { firewallRules: [{ ...OPEN_PORT, portRangeEnd: 1 }] }, "firewallRules[0]"],
    [
      "BootVolume",
      "a misspelt image, while the server is unknown",
      { image: "ubuntu:24.4", serverId: UNKNOWN },
      "image: no",
    ],
    ["BootVolume", "a public image without a login", { sshKeys: undefined }, "sshKeys: the public image"],
    ["BootVolume", "user data that is no YAML", { userData: "#cloud-config\na: [" }, "userData: "],
    ["KubernetesCluster", "a version that IONOS lacks", { k8sVersion: "1.99" }, "k8sVersion: IONOS offers"],
    ["KubernetesCluster", "a version that is a number", { k8sVersion: 1.3 }, "a version in quotes"],
    [
      "KubernetesCluster",
      "an empty allow-list, which would allow all",
      { apiSubnetAllowList: [] },
      "apiSubnetAllowList: ",
    ],
  ];
  for (const [type, description, changes, ...expected] of cases) {
    it(`a ${type} refuses ${description}`, async () => {
      const errors = await getCheckErrors(type, changes);
      for (const text of expected) expect(errors).to.include(text);
    });
  }

  it("passes valid arguments, with any one of them unknown", async () => {
    for (const [type, args] of Object.entries(validArgs)) {
      expect(await getCheckErrors(type, {}), type).to.equal("");
      for (const key of Object.keys(args)) expect(await getCheckErrors(type, { [key]: UNKNOWN }), key).to.equal("");
    }
  });

  it("refuses a state from a later release", async () => {
    const error = await getCheckErrors("Server", {}, { formatVersion: 99 }).catch((thrown) => thrown.message);
    expect(error).to.include("Upgrade the package");
  });

  it("sends user data as it was meant, however it was encoded or saved", () => {
    const script = "#!/bin/sh\necho hello\n";
    for (const form of [script, btoa(script), `\uFEFF${script.replaceAll("\n", "\r\n")}`]) {
      expect(atob(encodeUserData(form))).to.equal(script);
    }
    const zipped = encodeUserData(gzipSync(script).toString("base64"));
    expect(gunzipSync(Buffer.from(zipped, "base64")).toString()).to.equal(script);
    expect(encodeUserData(" \n")).to.equal(undefined);
  });

  it("takes a Kubernetes version for a minimum", () => {
    const offered = ["1.31.10", "1.31.2", "1.32.7"];
    expect(chooseVersion("1.31", undefined, offered)).to.deep.equal({ version: "1.31.10" });
    expect(chooseVersion("1.31.2", undefined, offered)).to.deep.equal({ version: "1.31.2" });
    expect(chooseVersion("1.31.2", "1.31.10", offered)).to.deep.equal({ version: "1.31.10" });
    expect(chooseVersion("1.32.6", "1.31.10", offered)).to.deep.equal({ version: "1.32.7" });
    expect(chooseVersion("1.30", "1.31.10", offered).error).to.include("cannot downgrade");
    expect(chooseVersion("1.33", "1.31.10", offered).error).to.include("one minor version at a time");
  });
});
