import { secret } from "@pulumi/pulumi";
import { expect } from "chai";
import { BootVolume, Nic, Server } from "../../../index";
import { OPEN_PORT, PORT, SSH_KEY } from "../../support/args";
import { loadExample } from "../../support/examples";
import { closeFixtures, createFixture } from "../../support/fixture";
import { expectFailure, expectSuccess } from "../../support/stack";
import { buildMachineProgram, getOnlyServer, listRunningVolumeRemovals } from "./programs";

describe("A standalone Server, Nic and BootVolume", () => {
  afterEach(closeFixtures);

  it("boots the example once, behind its firewall, and destroys all of it", async () => {
    const fixture = await createFixture({ unknowns: { bootVolumeSwitch: "nextBoot" } });
    const { sim, stack, datacenterId } = fixture;
    stack.config = { datacenterId, sshKey: SSH_KEY };
    const boots = [];
    sim.guests.healthy = ({ nics }) => boots.push(nics.map((nic) => [nic.firewallActive, nic.rules.length])) > 0;

    const { outputs } = expectSuccess(await stack.up(loadExample("single-server"), { skipPreview: false }));
    expect(boots).to.deep.equal([[[true, 1]]]);
    expect(getOnlyServer(fixture)).to.include({ name: "bastion", up: true });
    expect(outputs.ips).to.deep.equal({ 1: getOnlyServer(fixture).nics[0].ips });
    const resources = stack.resources().filter(({ type }) => type.includes("dynamic/"));
    expect(resources.map(({ type }) => type.split(":").at(-1))).to.deep.equal(["Server", "Nic", "BootVolume"]);
    expect(resources.map(({ outputs }) => outputs.formatVersion)).to.deep.equal([2, 2, 2]);
    expect(resources[2].dependencies).to.include(resources[1].urn);

    expectSuccess(await stack.destroy({ runProgram: true, refresh: true }));
    expect([...sim.servers(), ...sim.volumes()]).to.deep.equal([]);
    expect(listRunningVolumeRemovals(fixture)).to.deep.equal([]);
  });

  it("reboots only where it must, once for each resource, and says so in preview", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const created = expectSuccess(await stack.up(buildMachineProgram(fixture, { server: { labels: { old: "x" } } })));
    const applyChange = async (overrides: object) => {
      sim.clearRecord();
      const { output } = expectSuccess(await stack.preview(buildMachineProgram(fixture, overrides)));
      expect(sim.writes).to.deep.equal([]);
      return { preview: output, ...expectSuccess(await stack.up(buildMachineProgram(fixture, overrides))) };
    };

    const nic = { firewallRules: [{ ...OPEN_PORT, protocol: "UDP" }] };
    const live = await applyChange({
      server: { cores: 4, ram: 8192, labels: { env: "prod" } },
      nic,
      boot: { size: 30 },
    });
    expect(live.preview).to.include("cores 2 → 4, RAM 4096 → 8192 MB, no reboot").and.not.include("one reboot");
    expect(sim.downtime).to.deep.equal([]);
    expect(getOnlyServer(fixture).properties).to.include({ cores: 4, ram: 8192 });
    expect(getOnlyServer(fixture).labels).to.include({ env: "prod" }).and.not.have.property("old");
    expect(getOnlyServer(fixture).nics[0].rules.map(({ protocol }) => protocol)).to.deep.equal(["UDP"]);
    expect(sim.volumes()[0].size).to.equal(30);

    const server = { cores: 1, ram: 2048, nicMultiQueue: true };
    const smaller = await applyChange({ server, boot: { size: 30 } });
    expect(smaller.preview).to.match(/Server web: .*cores 4 → 1, RAM 8192 → 2048 MB, nicMultiQueue .* one reboot/);
    expect(sim.downtime).to.have.length(1);

    const boot = { image: "ubuntu:24.04" };
    const swapped = await applyChange({ server, boot });
    expect(swapped.preview).to.match(/new boot volume \(ubuntu:22.04 → ubuntu:24.04\).* one reboot/);
    expect(sim.downtime).to.have.length(1);
    expect(fixture.runningImages[0]).to.match(/24\.04/);
    expect(sim.volumes().map(({ id }) => id)).to.deep.equal([swapped.outputs.volumeId]);
    expect(listRunningVolumeRemovals(fixture)).to.deep.equal([]);
    expect(swapped.preview).to.include(`unreserved public address ${created.outputs.ips[0]}`);
    expect(sim.guests.answers(swapped.outputs.serverIps[1][0], PORT)).to.equal(true);

    const moved = await applyChange({ server: { ...server, availabilityZone: "ZONE_2" }, boot });
    expect(moved.preview).to.match(/Server web: delete and recreate it \(zone/);
    expect(moved.outputs.serverId).to.not.equal(created.outputs.serverId);
    expect(getOnlyServer(fixture)).to.include({ runningVolumeId: swapped.outputs.volumeId, boots: 1 });
    expect(sim.guests.answers(moved.outputs.ips[0], PORT)).to.equal(true);
  });

  it("swaps a volume without hot-plug in one stop, and reports the addresses that the stop changed", async () => {
    const fixture = await createFixture({ unknowns: { disklessVmState: "SHUTOFF", ssdEcho: "SSD" } });
    const { sim, stack } = fixture;
    const boot = { type: "SSD", discVirtioHotPlug: false, nicHotPlug: false };
    expectSuccess(await stack.up(buildMachineProgram(fixture, { nic: false, boot })));

    sim.clearRecord();
    const plugged = expectSuccess(await stack.up(buildMachineProgram(fixture, { boot })));
    expect(plugged.output).to.include("Nic web-nic: add it to the running web, one reboot");
    expect(sim.downtime).to.have.length(1);

    sim.clearRecord();
    const program = buildMachineProgram(fixture, { boot: { ...boot, sshKeys: [`${SSH_KEY}2`] } });
    const swapped = expectSuccess(await stack.up(program));
    expect(swapped.output).to.match(/SSH keys or password.* one reboot \(a stop and a start\)/);
    expect(sim.downtime).to.have.length(1);
    expect(sim.volumes().map(({ sshKeys }) => sshKeys)).to.deep.equal([[`${SSH_KEY}2`]]);
    const { ips } = getOnlyServer(fixture).nics[0];
    expect(swapped.outputs.serverIps).to.deep.equal({ 1: ips });

    sim.clearRecord();
    expect(expectSuccess(await stack.up(program)).outputs.ips).to.deep.equal(ips);
    expect(sim.writes).to.deep.equal([]);
  });

  it("keeps secrets out of the state, and takes neither a refresh, a moved alias nor CRLF for a change", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const userData = "#cloud-config\nhostname: mine\nruncmd:\n  - echo tr0ub4dor\n";
    const boot = { userData, imagePassword: "correcthorse1" };
    const created = expectSuccess(await stack.up(buildMachineProgram(fixture, { boot }), { diff: true }));
    expect(Buffer.from(sim.volumes()[0].userData, "base64").toString()).to.equal(userData);

    sim.moveAlias("ubuntu:22.04", sim.addImage({ name: "ubuntu-22.04-newer" }));
    sim.clearRecord();
    const saved = { ...boot, userData: `\uFEFF${userData.replaceAll("\n", "\r\n")}` };
    const again = expectSuccess(await stack.up(buildMachineProgram(fixture, { boot: saved }), { refresh: true }));
    expect(sim.writes).to.deep.equal([]);
    expect(again.changes).to.have.all.keys("same");

    sim.inject({ method: "POST", path: /labels$/, fault: { type: "status", status: 403 } });
    const broken = expectFailure(
      await stack.up(buildMachineProgram(fixture, { boot: { ...boot, labels: { a: "b" } } }), { diff: true }),
    );
    const visible = [stack.stateText(), created.output, again.output, broken.output].join("\n");
    for (const value of ["tr0ub4dor", "correcthorse1", btoa(userData), sim.env.IONOS_TOKEN]) {
      expect(visible).to.not.include(value);
    }
  });

  it("keeps any secret argument out of the plan, the logs and the state", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const ip = `${sim.addressPrefix}.1.7`;
    const imageIds = ["golden-1", "golden-2"].map((name) => sim.addSnapshot({ name }));
    const buildProgram = (image: string) => () =>
      buildMachineProgram(fixture, {
        server: { labels: secret({ confidential: image.replace("-", "") }) },
        nic: { lan: 2, ips: [secret(ip)], firewallRules: secret([{ ...OPEN_PORT, name: "backdoor" }]) },
        boot: { image: secret(image), size: 50, sshKeys: undefined },
      })();
    const created = expectSuccess(await stack.up(buildProgram("golden-1"), { diff: true }));
    const swapped = expectSuccess(
      await stack.up(buildProgram("golden-2"), { diff: true, skipPreview: false, refresh: true }),
    );
    expect(swapped.output).to.include("new boot volume ([secret] → [secret])");
    expect(getOnlyServer(fixture).volumes.map(({ image }) => image)).to.deep.equal([imageIds[1]]);
    const lines = [stack.stateText(), created.output, swapped.output].join("\n").split("\n");
    const values = [ip, "golden", "confidential", "backdoor", ...imageIds];
    expect(lines.filter((line) => values.some((value) => line.includes(value)))).to.deep.equal([]);
  });

  it("sees drift without a refresh, repairs it, and preserves unmanaged labels and rules", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const program = buildMachineProgram(fixture);
    expectSuccess(await stack.up(program));
    const { path, nics } = getOnlyServer(fixture);
    sim.byHand("PATCH", path, { cores: 1, name: "renamed" });
    sim.byHand("POST", `${path}/labels`, { properties: { key: "team", value: "ops" } });
    sim.byHand("DELETE", nics[0].rules[0].path);
    sim.byHand("POST", `${nics[0].path}/firewallrules`, { properties: { name: "unmanaged", protocol: "ICMP" } });
    sim.byHand("POST", `${path}/stop`);

    const { output } = expectSuccess(await stack.up(program, { skipPreview: false }));
    expect(output).to.include("cores 1 → 2").and.include("add rule pg").and.include("BootVolume web-boot: start");
    expect(getOnlyServer(fixture)).to.include({ name: "web", up: true });
    expect(getOnlyServer(fixture).labels).to.include({ team: "ops" });
    expect(getOnlyServer(fixture).nics[0].rules.map(({ protocol }) => protocol)).to.have.members(["TCP", "ICMP"]);

    sim.byHand("DELETE", nics[0].path);
    sim.byHand("DELETE", sim.volumes()[0].path);
    const repaired = expectSuccess(await stack.up(program));
    expect(sim.guests.answers(repaired.outputs.serverIps[1][0], PORT)).to.equal(true);

    sim.byHand("DELETE", path);
    const rebuilt = expectSuccess(await stack.up(program, { refresh: true }));
    expect(getOnlyServer(fixture).runningVolumeId).to.equal(repaired.outputs.volumeId);
    expect(sim.guests.answers(rebuilt.outputs.ips[0], PORT)).to.equal(true);

    sim.byHand("DELETE", `/datacenters/${fixture.datacenterId}`);
    expectSuccess(await stack.destroy());
    expect(stack.resources()).to.deep.equal([]);
  });

  it("never takes an unknown value for a reason to replace", async () => {
    const fixture = await createFixture();
    const { stack, datacenterId } = fixture;
    const program = (isUnknown: boolean) => () => {
      const trigger = isUnknown ? new Server("other", { datacenterId, cores: 1, ram: 1024 }).id : undefined;
      const defer = (value: any) => trigger?.apply(() => value) ?? value;
      return buildMachineProgram(fixture, {
        server: { type: defer("ENTERPRISE") },
        nic: { datacenterId: defer(datacenterId), firewallRules: defer([OPEN_PORT]) },
        boot: { image: defer("ubuntu:22.04"), sshKeys: [defer(SSH_KEY)] },
      })();
    };
    expectSuccess(await stack.up(program(false)));
    const preview = expectSuccess(await stack.preview(program(true)));
    expect(preview.changes).to.deep.equal({ create: 1, update: 3, same: 1 });
    expect(preview.output).to.match(/BootVolume web-boot: .*may reboot, as image, sshKeys will only be known/);
    expect(expectSuccess(await stack.up(program(true))).changes).to.deep.equal({ create: 1, same: 4 });
  });

  it("works separately: an unattached volume, and a NIC on an unmanaged server", async () => {
    const fixture = await createFixture();
    const { sim, stack, datacenterId } = fixture;
    const servers = `/datacenters/${datacenterId}/servers`;
    const serverId = sim.byHand("POST", servers, { properties: { name: "unmanaged", cores: 1, ram: 1024 } }).id;
    const group = sim.byHand("POST", `/datacenters/${datacenterId}/securitygroups`, { properties: { name: "g" } }).id;
    const snapshot = sim.addSnapshot({ name: "golden" });
    const fixed = `${sim.addressPrefix}.1.7`;
    const program = (nic: object, boot: object) => () => {
      new Nic("extra", { datacenterId, serverId, lan: "private", ...nic });
      new BootVolume("spare", { datacenterId, image: "golden", size: 50, ...boot });
    };

    expectSuccess(await stack.up(program({ ips: [fixed], securityGroupIds: [group] }, {})));
    expect(getOnlyServer(fixture).nics[0]).to.deep.include({
      ips: [fixed],
      securityGroupIds: [group],
      firewallActive: true,
    });
    expect(sim.volumes()[0]).to.include({ name: "spare", image: snapshot, serverId: undefined });

    expectSuccess(await stack.up(program({}, { serverId })));
    expect(getOnlyServer(fixture).nics[0].ips).to.have.length(1).and.not.include(fixed);
    expect(getOnlyServer(fixture).nics[0].securityGroupIds).to.deep.equal([]);
    expect(getOnlyServer(fixture).runningVolumeId).to.equal(sim.volumes()[0].id);

    expectSuccess(await stack.destroy());
    expect(getOnlyServer(fixture)).to.deep.include({ name: "unmanaged", nics: [] });
    expect(sim.volumes()).to.deep.equal([]);
    expect(listRunningVolumeRemovals(fixture)).to.deep.equal([]);
  });
});
