import { expect } from "chai";
import { NEW_IMAGE, OPEN_PORT } from "../../support/args";
import { expectNoOpUp, runUp } from "../../support/commands";
import { closeFixtures, createInProcessFixture } from "../../support/fixture";

const MAX_IDLE_READS = 10;
const DATA_NIC = { name: "data", lan: 2, firewallRules: [OPEN_PORT] };
const SCRATCH_VOLUME = { name: "scratch", size: 10, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" };

/** Each applies on top of those before it. */
const CHANGES = {
  "a create": {
    replicas: 3,
    lans: [{ name: "back" }],
    nics: [DATA_NIC, { name: "sync", lan: "back" }, { name: "front", lan: 1, reservePublicIp: true }],
    dataVolumes: [SCRATCH_VOLUME, { name: "pgdata", size: 10 }],
  },
  "a new image": NEW_IMAGE,
  "new servers": { updateStrategy: "createAllBeforeDestroy", bootVolume: { image: "ubuntu:22.04" } },
  "a scale-in": { replicas: 1 },
  "a scale-out and a resize": { replicas: 2, server: { cores: 4, labels: { team: "db" } } },
  "the removal of a LAN, NICs and a data volume": { lans: [], nics: [DATA_NIC], dataVolumes: [SCRATCH_VOLUME] },
  "a stop": { state: "stopped" },
};

describe("A second up", () => {
  afterEach(closeFixtures);

  it(`changes nothing and takes at most ${MAX_IDLE_READS} reads, after each kind of change`, async () => {
    const fixture = createInProcessFixture();
    const args = {};
    for (const [description, change] of Object.entries(CHANGES)) {
      await runUp(fixture, Object.assign(args, change));
      await expectNoOpUp(fixture, args);
      const paths = fixture.sim.reads.map(({ path }) => path);
      expect(paths.length, `after ${description}:\n${paths.join("\n")}`).to.be.at.most(MAX_IDLE_READS);
    }
  });
});
