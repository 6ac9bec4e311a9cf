import { expect } from "chai";
import { PORT } from "../support/args";
import { runFailingUp, runUp } from "../support/commands";
import { closeFixtures, createFixture } from "../support/fixture";

describe("the beforeStop hook", () => {
  afterEach(closeFixtures);

  it("is a POST with its path and headers, which stay secret, and times out after timeoutSeconds", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const beforeStop = { port: PORT, path: "/flush?mode=fast", headers: { Authorization: "Bearer hook-token" } };
    await runUp(fixture, { beforeStop });

    sim.guests.onRequest = () => new Promise(() => {});
    const { output } = await runFailingUp(fixture, {
      beforeStop: { ...beforeStop, timeoutSeconds: 0.2 },
      state: "stopped",
    });
    expect(output).to.include("no answer within 0.2 s");
    expect(sim.downtime).to.eql([]);

    sim.guests.onRequest = () => 204;
    const stopped = await runUp(fixture, { beforeStop, state: "stopped" });
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-0"]);
    const [request] = sim.guests.requests;
    expect(request).to.include({ method: "POST", path: "/flush?mode=fast" });
    expect(request.headers).to.include({ authorization: "Bearer hook-token", "content-type": "application/json" });
    expect(output + stopped.output + stack.stateText()).to.not.include("hook-token");
  });
});

describe("an HTTP health check", () => {
  afterEach(closeFixtures);

  it("is a GET with its path and headers, and passes on status 302 but not on 503", async () => {
    const fixture = await createFixture();
    const { guests } = fixture.sim;
    const statuses = [503, 302];
    guests.onRequest = () => statuses.shift() ?? 302;
    const http = { port: PORT, path: "/ready?full=1", headers: { "X-Key": "k" } };
    const { output, outputs } = await runUp(fixture, {
      replicas: 1,
      healthCheck: { http, intervalSeconds: 0.02, timeoutSeconds: 60 },
    });
    expect(output).to.include("status 503");
    expect(outputs.isStable).to.equal(true);
    expect(guests.requests[0]).to.nested.include({ method: "GET", path: "/ready?full=1", "headers.x-key": "k" });
  });
});
