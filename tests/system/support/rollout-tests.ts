// What must hold for every database.
import { expect } from "chai";
import { runFailingUp, runUp, startUp, waitDuringRun } from "../../support/commands";
import { expectFailure } from "../../support/stack";
import { waitUntil } from "../../support/wait";
import { BROKEN_IMAGE, type Cluster, INITIAL_IMAGE, NEW_IMAGE } from "./cluster";
import type { WriteReport, Writer } from "./writer";

/** Runs `up` to the new image, and asserts that it stopped no leader and that no acknowledged write is lost. */
export async function expectSafeRollout(cluster: Cluster, writer: Writer): Promise<WriteReport> {
  const { fixture } = cluster;
  fixture.stack.config.image = NEW_IMAGE;
  await runUp(fixture, cluster.program);
  const report = await writer.finish();
  expect(report.lostKeys, "lost keys").to.eql([]);
  expect(cluster.stoppedLeaders, "stopped leaders").to.eql([]);
  expect(fixture.runningImages).to.eql([NEW_IMAGE, NEW_IMAGE, NEW_IMAGE]);
  return report;
}

export async function testNewImage(cluster: Cluster): Promise<void> {
  const leaderId = cluster.getServerId(cluster.getLeaderIndex());
  await expectSafeRollout(cluster, await cluster.startWriter());
  const stoppedIds = cluster.fixture.sim.downtime.map(({ serverId }) => serverId);
  expect(stoppedIds).to.have.length(3);
  expect(stoppedIds.at(-1)).to.equal(leaderId);
}

export async function testBrokenImage(cluster: Cluster): Promise<void> {
  const { fixture } = cluster;
  const leaderIndex = cluster.getLeaderIndex();
  const writer = await cluster.startWriter();
  Object.assign(fixture.stack.config, { image: BROKEN_IMAGE, readySeconds: "20" });
  const { output } = await runFailingUp(fixture, cluster.program);

  const { errors, lostKeys } = await writer.finish();
  expect({ errors, lostKeys }).to.eql({ errors: [], lostKeys: [] });
  expect(output).to.include("rolled back");
  const [replica] = fixture.downtimeOrder;
  expect(fixture.downtimeOrder, output).to.eql([replica, replica]);
  expect(fixture.runningImages).to.eql([INITIAL_IMAGE, INITIAL_IMAGE, INITIAL_IMAGE]);
  expect(cluster.getLeaderIndex()).to.equal(leaderIndex);
}

export async function testKillDuringSwitchover(cluster: Cluster): Promise<void> {
  const { fixture } = cluster;
  const writer = await cluster.startWriter();
  fixture.stack.config.image = NEW_IMAGE;
  const run = await startUp(fixture, cluster.program);
  cluster.guests.on("log", (line) => cluster.switchoverLogPattern.test(line) && run.kill("SIGKILL"));
  const { output } = expectFailure(await run.result);
  expect(fixture.runningImages, output).to.have.members([NEW_IMAGE, NEW_IMAGE, INITIAL_IMAGE]);

  await fixture.stack.cancel();
  await expectSafeRollout(cluster, writer);
  expect(fixture.downtimeOrder).to.have.length(1);
}

/** The leader crashes when the first replica boots its new image, and returns once another has been elected. */
export async function testFailoverDuringRollout(cluster: Cluster): Promise<void> {
  const { fixture, guests } = cluster;
  const leaderId = cluster.getServerId(cluster.getLeaderIndex());
  const writer = await cluster.startWriter();
  fixture.stack.config.image = NEW_IMAGE;
  const run = await startUp(fixture, cluster.program);
  await waitDuringRun(run, () => fixture.runningImages.includes(NEW_IMAGE));

  guests.kill(leaderId);
  await waitUntil("a new leader", () => cluster.getLeaderIndex() >= 0);
  await writer.waitForWrite();
  const otherStops = fixture.sim.downtime.slice(1).filter(({ serverId }) => serverId !== leaderId);
  expect(otherStops, "stops of the two replicas that hold the quorum").to.eql([]);
  if (!fixture.sim.downtime.some(({ serverId }) => serverId === leaderId)) guests.start(leaderId);

  await run.result;
  await expectSafeRollout(cluster, writer);
}
