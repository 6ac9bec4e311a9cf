import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { withLocalStorage } from "@pulumi/pulumi/runtime/state";
import { expect } from "chai";
import { ServerSet } from "../../index";
import { buildSetArgs } from "../support/args";

const DATACENTER = "00000000-0000-4000-8000-000000000001";

const resolveOutput = <T>(output: pulumi.Output<T>) => new Promise<T>((resolve) => output.apply(resolve));

/** Runs a program as a user's unit test would, and returns what it registered. The mocks end with it. */
function runWithMocks(
  program: () => Promise<void>,
  rolloutState: object = {},
): Promise<pulumi.runtime.MockResourceArgs[]> {
  return withLocalStorage(async () => {
    const registered: pulumi.runtime.MockResourceArgs[] = [];
    await pulumi.runtime.setMocks({
      newResource(args) {
        registered.push(args);
        return {
          id: `${args.name}-id`,
          state: { ...args.inputs, ...(args.type.endsWith(":Rollout") && rolloutState) },
        };
      },
      call: ({ inputs }) => inputs,
    });
    await program();
    await pulumi.runtime.waitForRPCs();
    return registered;
  });
}

describe("a ServerSet under setMocks", () => {
  it("registers its child resources, with no credentials, cloud or cluster", async () => {
    const registered = await runWithMocks(async () => {
      const db = new ServerSet("db", buildSetArgs(DATACENTER, { identityConfigMap: {} }));
      expect(await resolveOutput(db.active)).to.equal(undefined);
    });
    expect(registered.map(({ type, name }) => `${type.split(":").at(-1)} ${name}`)).to.have.members([
      "ServerSet db",
      "Plan db-plan",
      ...[0, 1].flatMap((i) => [`Server db-${i}`, `BootVolume db-${i}-boot`, `Nic db-${i}-data`]),
      "Rollout db-rollout",
    ]);
  });

  it("escapes the URN separator in a child's name, and no other text", async () => {
    const registered = await runWithMocks(async () => {
      const nics = ["Office card/1", "a::b", "a%3A%3Ab"].map((name) => ({ name, lan: 2 }));
      new ServerSet("db", buildSetArgs(DATACENTER, { replicas: 1, nics }));
    });
    const names = registered.flatMap(({ type, name }) => (type.endsWith(":Nic") ? name : []));
    expect(names).to.have.members(["db-0-Office card/1", "db-0-a%3A%3Ab", "db-0-a%253A%253Ab"]);
  });

  it("shows the arguments on its Plan, with the user data marked secret", async () => {
    const registered = await runWithMocks(async () => {
      const args = buildSetArgs(DATACENTER, {
        server: { cores: pulumi.output(8) },
        bootVolume: { userData: "#!/bin/sh" },
      });
      await resolveOutput(new ServerSet("db", args).isStable);
    });
    const { spec } = registered.find(({ name }) => name === "db-plan")?.inputs ?? {};
    expect(pulumi.runtime.isRpcSecret(spec)).to.equal(true);
    expect(pulumi.runtime.unwrapRpcSecret(spec).server).to.deep.equal({ cores: 8, ram: 4096 });
  });

  it("gives the outputs that the mock gives its Rollout", async () => {
    const active = { hostname: "db-1", nics: [{ name: "data", ips: ["10.0.0.2"] }] };
    await runWithMocks(
      async () => {
        const db = new ServerSet("db", buildSetArgs(DATACENTER));
        expect(await resolveOutput(pulumi.all([db.active, db.isStable]))).to.deep.equal([active, true]);
      },
      { active, isStable: true },
    );
  });

  it("turns a ConfigMap resource into its names", async () => {
    const registered = await runWithMocks(async () => {
      const map = new k8s.core.v1.ConfigMap("lease", { metadata: { name: "pg-leader", namespace: "data" } });
      await resolveOutput(new ServerSet("db", buildSetArgs(DATACENTER, { identityConfigMap: map })).isStable);
    });
    const { spec } = registered.find(({ name }) => name === "db-plan")?.inputs ?? {};
    expect(spec.identityConfigMap).to.deep.equal({ name: "pg-leader", namespace: "data" });
  });

  it("names each argument that has to be plain and is not", async () => {
    await runWithMocks(async () => {
      const args = buildSetArgs(DATACENTER, {
        replicas: pulumi.output(2),
        nics: [{ name: Promise.resolve("a"), lan: 1 }],
      });
      expect(() => new ServerSet("db", args)).to.throw("replicas, nics[0].name must be plain");
    });
  });
});
