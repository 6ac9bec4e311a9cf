import { expect } from "chai";
import { parse } from "yaml";
import { NEW_IMAGE, OPEN_PORT } from "../support/args";
import { getGuest, getNics } from "../support/cloud";
import { expectEmptyPreview, expectPreviewRejected, runPreview, runUp } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { createIdentityConfigMap } from "../support/identity-config-map";

function parseCloudConfig(fixture: InProcessFixture, index: number, name = "db"): any {
  return parse(getGuest(fixture, index, name).userDataText);
}

describe("substitutions", () => {
  afterEach(closeFixtures);

  it("replace the longest key, add no quotes, warn of unused keys, and update only replicas whose user data changes", async () => {
    const fixture = createInProcessFixture();
    const userData = [
      "#cloud-config",
      "second: $ip2",
      'six: "$six"',
      "url: http://$ip2:8080/$index",
      "about: $host in $zone",
      "names: $peers",
      "others: $others",
    ].join("\n");
    const buildArgs = (unusedCidr: string, addresses: string[] = []) => ({
      replicas: 3,
      bootVolume: { userData },
      substitutions: [
        { key: "$ip", type: "ipv4Address", cidr: unusedCidr },
        { key: "$ip2", type: "ipv4Address", cidr: "10.0.2.0/24", addresses: addresses },
        { key: "$six", type: "ipv6Address", cidr: "fd00:1::/64" },
        { key: "$index", type: "index" },
        { key: "$host", type: "hostname" },
        { key: "$zone", type: "zone" },
        { key: "$peers", type: "peers" },
        { key: "$others", type: "peers", of: "$six" },
      ],
    });
    const { output } = await runUp(fixture, buildArgs("10.0.1.0/24"));
    expect(output.match(/does not contain the substitution key .*/g)?.[0]).to.include('"$ip".');
    expect(parseCloudConfig(fixture, 0)).to.include({ six: "fd00:1::", others: "fd00:1::1,fd00:1::2" });
    expect(parseCloudConfig(fixture, 1)).to.include({
      second: "10.0.2.2",
      url: "http://10.0.2.2:8080/1",
      about: "db-1 in ZONE_2",
      names: "db-0,db-2",
    });

    await runUp(fixture, buildArgs("10.0.9.0/24", ["10.0.2.1", "10.0.2.77"]));
    expect(fixture.downtimeOrder).to.eql(["db-1"]);
    expect([0, 1, 2].map((index) => parseCloudConfig(fixture, index).second)).to.eql([
      "10.0.2.1",
      "10.0.2.77",
      "10.0.2.3",
    ]);

    const unquoted = {
      ...buildArgs("10.0.1.0/24"),
      replicaOverrides: { 0: { bootVolume: { userData: "#cloud-config\nsix: $six" } } },
    };
    await expectPreviewRejected(fixture, unquoted, "replicaOverrides[0].bootVolume.userData: ");
  });
});

describe("the generated cloud-init keys", () => {
  afterEach(closeFixtures);

  it("include the PCI slots that IONOS assigned, also after a NIC is added or recreated", async () => {
    const fixture = createInProcessFixture({ unknowns: { pciSlots: "outOfOrder" } });
    const { sim } = fixture;
    const bootVolume = { userData: "#cloud-config\nruncmd: [configure-nics nic_pcislot_]\n" };
    const names = ["data", "wan-a", "sync"];
    const buildArgs = () => ({ bootVolume, nics: names.map((name) => ({ name, lan: 2, firewallRules: [OPEN_PORT] })) });
    const expectSlots = ({ replicas }: any) => {
      for (const index of [0, 1]) {
        const nics = names.map((name) => ({ ...getNics(fixture, name)[index], name }));
        const slots = nics.map(({ name, pciSlot }) => [`nic_pcislot_${name.replace("-", "_")}`, String(pciSlot)]);
        expect(parseCloudConfig(fixture, index).environment).to.eql({
          hostname: `db-${index}`,
          ...Object.fromEntries(slots),
        });
        const pickIdentifiers = ({ name, mac, pciSlot }: any) => ({ name, mac, pciSlot });
        expect(replicas[index].nics.map(pickIdentifiers)).to.eql(nics.map(pickIdentifiers));
      }
    };

    expectSlots((await runUp(fixture, buildArgs())).outputs);
    expect(sim.servers().map(({ boots }) => boots)).to.eql([1, 1]);

    names.push("extra");
    expect((await runPreview(fixture, buildArgs())).output).to.match(
      /db-1 \(PASSIVE\): new boot volume \(PCI slots\).*one reboot/,
    );
    expectSlots((await runUp(fixture, buildArgs())).outputs);
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-0"]);

    sim.byHand("DELETE", getNics(fixture, "sync")[1].path);
    expectSlots((await runUp(fixture, buildArgs())).outputs);
    expect(fixture.downtimeOrder).to.not.include("db-0");

    const rebuilt = { ...buildArgs(), zones: ["ZONE_2", "ZONE_1"] };
    expectSlots((await runUp(fixture, rebuilt)).outputs);
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-0"]);
    await expectEmptyPreview(fixture, rebuilt);
  });

  it("include a Crossplane-style hostname, which identifies ACTIVE even when it differs from the server name", async () => {
    const fixture = createInProcessFixture();
    const identityConfigMap = await createIdentityConfigMap("db-1-0");
    const args = { ...identityConfigMap.args, hostnameStyle: "crossplane" };
    await runUp(fixture, args);
    // A guest that needs no PCI slots does not wait for its NICs.
    const creates = fixture.sim.writes.filter(({ method, path }) => method === "POST" && !path.includes("/labels"));
    expect(creates.map(({ path }) => path.split("/").pop())).to.eql(["servers", "servers"]);

    const { outputs } = await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.eql(["db-0", "db-1"]);
    expect([fixture.getServer(1).name, getGuest(fixture, 1).hostname]).to.eql(["db-1-0", "db-1-1"]);
    expect(outputs.active).to.include({ name: "db-1-0", hostname: "db-1-1" });

    await identityConfigMap.setActiveReplica("db-1-1");
    await runUp(fixture, args);
    expect(fixture.downtimeOrder).to.eql(["db-0", "db-1"]);
  });
});
