// Assertions on the final state of the set "db".
import { expect } from "chai";
import { getIds } from "./cloud";
import type { AnyFixture } from "./fixture";

/** Each replica is ready on its image, with no duplicate or orphaned resource, checkpoint or pending request. */
export function expectConverged(fixture: AnyFixture, imageNames: string[], { dataVolumeCount = 0 } = {}): void {
  const { sim } = fixture;
  expect(fixture.runningImages).to.deep.equal(imageNames);
  for (const index of imageNames.keys()) {
    const server = fixture.getServer(index);
    expect(server.name).to.match(new RegExp(`^db-${index}-\\d+$`));
    expect(server.healthy, `${server.name} is ready`).to.equal(true);
    expect(server.volumes, server.name).to.have.length(dataVolumeCount > 0 ? 2 : 1);
    const checkpointKeys = Object.keys(server.labels).filter((key) => key.startsWith("serversetturn"));
    expect(checkpointKeys, server.name).to.deep.equal([]);
    expect(new Set(server.nics.map(({ name }) => name)).size).to.equal(server.nics.length);
  }
  expect(sim.volumes().map(({ name }) => name)).to.have.length(imageNames.length + dataVolumeCount);
  expect(sim.pending).to.equal(0);
}

/** No resource of the set remains, in IONOS or in the state, except the retained volumes. */
export function expectDestroyed({ sim, stack }: AnyFixture, retainedVolumeIds: string[] = []): void {
  expect([...sim.servers(), ...sim.ipBlocks()].map(({ name }) => name)).to.deep.equal([]);
  expect(getIds(sim.volumes())).to.have.members(retainedVolumeIds);
  expect(sim.lans().map(({ name }) => name)).to.have.members(["public", "private"]);
  expect(stack.resources()).to.deep.equal([]);
}
