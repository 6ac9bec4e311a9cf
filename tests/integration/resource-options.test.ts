import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { ALL_CHILDREN, NEW_IMAGE } from "../support/args";
import { getAllResourceIds } from "../support/cloud";
import { expectEmptyPreview, expectPreviewRejected, runDestroy, runFailingUp, runUp } from "../support/commands";
import { closeFixtures, createFixture } from "../support/fixture";
import { expectFailure } from "../support/stack";

describe("resource options on a set", () => {
  afterEach(closeFixtures);

  it("protect, also from a parent, rejects destroy and scale-in before any write, and allows other changes", async () => {
    const fixture = await createFixture();
    const buildProtectedProgram = (args: object) => () => {
      const parent = new pulumi.ComponentResource("test:index:Team", "team", {}, { protect: true });
      return fixture.buildProgram(args, { parent })();
    };
    await runUp(fixture, buildProtectedProgram(ALL_CHILDREN));

    const { output } = await runFailingUp(fixture, buildProtectedProgram({ ...ALL_CHILDREN, replicas: 1 }));
    expect(output).to.include("replicas: the set is protected, so no replica may leave");
    expectFailure(await fixture.stack.destroy());
    await fixture.stack.destroy({ excludeProtected: true });
    expect(fixture.sim.writes).to.eql([]);

    await runUp(fixture, buildProtectedProgram({ ...NEW_IMAGE, zones: ["ZONE_1"] }));
    expect(fixture.runningImages).to.eql(["ubuntu-24.04", "ubuntu-24.04"]);
    expect(fixture.sim.servers().map(({ nics }) => nics.length)).to.eql([1, 1]);
  });

  it("aliases rename and move a set without a write, also after a failed up", async () => {
    const fixture = await createFixture();
    await runUp(fixture, ALL_CHILDREN);
    const before = getAllResourceIds(fixture);
    const buildMovedProgram = (args: object) => () => {
      const parent = new pulumi.ComponentResource("test:index:Team", "team");
      const aliases = [{ name: "db", parent: pulumi.rootStackResource }];
      return fixture.buildProgram({ ...ALL_CHILDREN, ...args }, { parent, aliases }, "postgres")();
    };
    await runFailingUp(fixture, buildMovedProgram({ bootVolume: { image: "no-such-image" } }));

    const { changes, outputs } = await runUp(fixture, buildMovedProgram({}));
    expect(changes).to.not.have.any.keys("create", "delete", "replace");
    expect(fixture.sim.writes).to.eql([]);
    expect(getAllResourceIds(fixture)).to.eql(before);
    expect(outputs.active.name).to.equal("db-0-0");
  });

  it("ignoreChanges keeps the previous values of the named arguments, and drift is still repaired", async () => {
    const fixture = await createFixture();
    const opts = { ignoreChanges: ["replicas", "bootVolume.image", "bootVolume.userData"] };
    await runUp(fixture, fixture.buildProgram({ bootVolume: { userData: "#cloud-config\nsecret: first" } }, opts));
    const bootVolume = { image: "ubuntu:24.04", userData: "#cloud-config\nsecret: second" };
    await expectEmptyPreview(fixture, fixture.buildProgram({ bootVolume, replicas: 3 }, opts));

    fixture.sim.byHand("DELETE", `${fixture.getServer(1).path}?deleteVolumes=true`);
    await runUp(fixture, fixture.buildProgram({ bootVolume, replicas: 1, server: { cores: 4 } }, opts));
    expect(fixture.runningImages).to.eql(["ubuntu-22.04", "ubuntu-22.04"]);
    expect(fixture.sim.guests.get(fixture.getServer(1).id)?.userDataText).to.include("secret: first");
    expect(fixture.sim.servers().map(({ properties }) => properties.cores)).to.eql([4, 4]);
    expect(fixture.stack.stateText()).to.not.match(/secret: (first|second)/);
  });

  it("transforms change the arguments through Plan, retain single children, and cannot add inputs to a child", async () => {
    const fixture = await createFixture();
    const transforms = [
      ({ type, name, props, opts }: pulumi.ResourceTransformArgs) => {
        if (name === "db-1-scratch") return { props, opts: { ...opts, retainOnDelete: true } };
        if (!type.endsWith(":Plan")) return undefined;
        const server = { ...props.spec.server, labels: { team: "db" } };
        return { props: { ...props, spec: { ...props.spec, server, replicas: 2 } }, opts };
      },
    ];
    const bootVolume = { userData: "#cloud-config\nsecret: hidden" };
    await runUp(fixture, fixture.buildProgram({ ...ALL_CHILDREN, bootVolume, replicas: 3 }, { transforms }));
    expect(fixture.sim.events.filter(({ type }) => type === "serverCreated")).to.have.length(2);
    expect(fixture.sim.servers().map(({ labels }) => labels.team)).to.eql(["db", "db"]);
    expect(fixture.stack.stateText()).to.not.include("secret: hidden");

    const addCores = ({ type, props, opts }: pulumi.ResourceTransformArgs) =>
      type.endsWith(":Server") ? { props: { ...props, cores: 8 }, opts } : undefined;
    await expectPreviewRejected(
      fixture,
      fixture.buildProgram(ALL_CHILDREN, { transforms: [addCores] }),
      "cores: a transform cannot set this",
    );

    await runDestroy(fixture);
    expect(fixture.sim.servers()).to.eql([]);
    expect(fixture.sim.volumes().map(({ name }) => name.replace(/-\w+$/, ""))).to.eql(["db-1-scratch"]);
  });

  it("retainOnDelete only stops a removed replica, and a destroyed set can be adopted", async () => {
    const fixture = await createFixture();
    await runUp(fixture, fixture.buildProgram(ALL_CHILDREN, { retainOnDelete: true }));
    const before = getAllResourceIds(fixture);

    await runUp(fixture, fixture.buildProgram({ ...ALL_CHILDREN, replicas: 1 }, { retainOnDelete: true }));
    expect(fixture.getServer(1).vmState).to.equal("SHUTOFF");
    await runDestroy(fixture);
    expect(fixture.sim.writes).to.eql([]);
    expect(getAllResourceIds(fixture)).to.eql(before);

    const adopting = { ...ALL_CHILDREN, adopt: true };
    expect((await runUp(fixture, adopting)).output).to.match(
      /Deferred, as the run that adopts.*\n.*db-1 \(PASSIVE\): start/,
    );
    const { outputs } = await runUp(fixture, adopting);
    expect(getAllResourceIds(fixture)).to.eql(before);
    expect(fixture.sim.downtime).to.eql([]);
    expect(outputs).to.include({ isStable: true, isUpdated: true });
  });
});
