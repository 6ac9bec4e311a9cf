import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { createStack, expectFailure, expectSuccess, type TestStack } from "../support/stack";
import { waitUntil } from "../support/wait";

// The package is found by its bare name, as the real stubs find it; the probe is not among its exports.
const STUB = `exports.handler=()=>require(require.resolve("pulumi-ionos-serverset/package.json").replace("package.json","tests/support/probe-provider.cjs"))`;

class Probe extends pulumi.CustomResource {
  declare readonly added: pulumi.Output<string>;
  declare readonly computed: pulumi.Output<string>;
  declare readonly value: pulumi.Output<any>;

  constructor(name: string, inputs: pulumi.Inputs, options?: pulumi.CustomResourceOptions) {
    const props = { added: undefined, computed: undefined, ...inputs, label: name, __provider: STUB };
    super("pulumi-nodejs:dynamic/facts:Probe", name, props, options);
  }
}

const buildProgram = (inputs: pulumi.Inputs) => () => ({ value: new Probe("a", inputs).value });

describe("the Pulumi engine", () => {
  let stack: TestStack;

  beforeEach(async () => {
    stack = await createStack();
  });
  afterEach(() => stack.dispose());

  function getCalls(...names: string[]): any[] {
    const file = join(stack.directory, "calls.jsonl");
    const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line)).filter(({ call }) => names.includes(call));
  }

  function clearCalls() {
    rmSync(join(stack.directory, "calls.jsonl"));
  }

  const getProbeState = () => stack.resources().find(({ type }) => type.endsWith(":Probe"));

  describe("in preview", () => {
    const buildDependentProgram = (value: number) => () => {
      const a = new Probe("a", { value });
      new Probe("b", { seen: { id: a.id, added: a.added, computed: a.computed } });
    };
    const getDependantInputs = () => getCalls("check").findLast(({ news }) => news.label === "b").news.seen;

    it("shows dependants what check added, and nothing that create computes", async () => {
      const result = expectSuccess(await stack.preview(buildDependentProgram(1)));
      const unknown = pulumi.runtime.unknownValue;
      expect(getDependantInputs()).to.deep.equal({ id: unknown, added: "by check", computed: unknown });
      expect(result.changes).to.deep.equal({ create: 3 });
      expect(getCalls("create")).to.deep.equal([]);
    });

    it("keeps an id known through an update", async () => {
      expectSuccess(await stack.up(buildDependentProgram(1)));
      const result = expectSuccess(await stack.preview(buildDependentProgram(2), { json: true }));
      const { id } = getCalls("create")[0];
      expect(getDependantInputs()).to.deep.equal({ id, added: "by check", computed: pulumi.runtime.unknownValue });
      expect(JSON.parse(result.stdout).changeSummary).to.include({ update: 1 });
      expect(result.steps.find(({ name }) => name === "a")?.op).to.equal("update");
    });

    it("prints a check failure without a property as only its reason", async () => {
      const failures = [
        { property: "", reason: "first line\n  second line" },
        { property: "value", reason: "too big" },
      ];
      const { output } = expectFailure(await stack.preview(buildProgram({ value: 7, failures })));
      expect(output).to.match(/Probe resource 'a' has a problem: first line\n +second line\n/);
      expect(output).to.include("Probe resource 'a': property value value {7} has a problem: too big");
    });
  });

  describe("in a resource's lifecycle", () => {
    it("saves the newest inputs and keeps the old outputs when diff sees no change", async () => {
      expectSuccess(await stack.up(buildProgram({ value: 1 })));
      const unchanged = expectSuccess(await stack.up(buildProgram({ value: 2, hasNoDiff: true })));
      expectSuccess(await stack.preview(buildProgram({ value: 3, hasNoDiff: true })));
      expect(unchanged.outputs).to.deep.equal({ value: 1 });
      expect(getCalls("check").at(-1).olds.value).to.equal(2);
      expect(getCalls("diff").at(-1).olds.value).to.equal(1);
    });

    it("implements --replace as check without old inputs, create, and delete of the old resource", async () => {
      expectSuccess(await stack.up(buildProgram({ value: 1 })));
      const oldId = getCalls("create")[0].id;
      clearCalls();
      expectSuccess(await stack.up(buildProgram({ value: 1 }), { replace: [stack.urn("Probe", "a")] }));
      const seen = getCalls("check", "diff", "create", "delete");
      expect(seen.map(({ call }) => call)).to.deep.equal(["check", "create", "delete"]);
      expect(seen[0].olds).to.deep.equal({});
      expect(seen[2].id).to.equal(oldId);
    });

    for (const runProgram of [false, true]) {
      it(`calls check neither in refresh nor in destroy, with --run-program=${runProgram}`, async () => {
        expectSuccess(await stack.up(buildProgram({ value: 1 })));
        clearCalls();
        expectSuccess(await stack.refresh({ runProgram }));
        expectSuccess(await stack.destroy({ runProgram }));
        expect(getCalls("check", "read", "delete").map(({ call }) => call)).to.deep.equal(["read", "delete"]);
      });
    }

    it("saves partial state from an error, and calls update next time although diff reports no change", async () => {
      const program = buildProgram({ value: 1, failsAfterCreate: true });
      expectFailure(await stack.up(program));
      const { id } = getCalls("create")[0];
      expect(getProbeState()).to.deep.include({ id, initErrors: ["partially created"] });
      expectSuccess(await stack.up(program));
      expect(getCalls("create", "update").map((call) => [call.call, call.id])).to.deep.equal([
        ["create", id],
        ["update", id],
      ]);
    });

    it("propagates protect and retainOnDelete from a component to its children", async () => {
      const buildGroupProgram = (protect: boolean) => () => {
        const parent = new pulumi.ComponentResource("facts:index:Group", "g", {}, { protect, retainOnDelete: true });
        new Probe("a", {}, { parent });
      };
      expectSuccess(await stack.up(buildGroupProgram(true)));
      expect(getProbeState()).to.include({ protect: true, retainOnDelete: true });
      expect(expectFailure(await stack.destroy()).output).to.include("protect");
      expectSuccess(await stack.up(buildGroupProgram(false)));
      expectSuccess(await stack.destroy());
      expect(getCalls("delete")).to.deep.equal([]);
    });
  });

  describe("with secrets", () => {
    it("keeps a nested secret at its path in checked inputs and outputs, but encrypts a list as a whole", async () => {
      const result = expectSuccess(
        await stack.up(() =>
          buildProgram({
            value: { open: "plain", hidden: pulumi.secret("hunter2") },
            list: [{ key: pulumi.secret("hunter3") }],
          })(),
        ),
      );
      expect(getCalls("create")[0].news.value.hidden).to.equal("hunter2");
      expect(stack.stateText())
        .to.include("plain")
        .and.not.match(/hunter/);
      for (const { value, list } of [getProbeState()?.inputs, getProbeState()?.outputs]) {
        expect(value.open).to.equal("plain");
        expect(value.hidden).to.have.property("ciphertext");
        expect(list).to.have.property("ciphertext");
      }
      expect(result.outputs.value).to.deep.equal({ open: "plain", hidden: "hunter2" });
      expect(JSON.stringify(await stack.state({ showSecrets: true }))).to.include("hunter3");
    });

    it("gives configure the stack's config decrypted, and only the environment of the test", async () => {
      stack.config["probe:token"] = { secret: "a=b,c" };
      stack.env.IONOS_API_URL = "http://127.0.0.1:1";
      expectSuccess(await stack.up(buildProgram({ value: 1 })));
      delete stack.config["probe:token"];
      expectSuccess(await stack.up(buildProgram({ value: 2 })));
      const [first, second] = [getCalls("configure")[0], getCalls("configure").at(-1)];
      expect([first.token, second.token]).to.deep.equal(["a=b,c", undefined]);
      expect(first.env).to.include({ IONOS_API_URL: "http://127.0.0.1:1", HOME: stack.directory });
      expect(stack.stateText()).not.to.include("a=b,c");
    });
  });

  describe("when a program fails", () => {
    it("reports an error thrown in an apply only to that run", async () => {
      const other = await createStack();
      const throwingProgram = () => {
        new Probe("a", {}).id.apply(() => {
          throw new Error("thrown in apply");
        });
      };
      const [bad, good] = await Promise.all([stack.up(throwingProgram), other.up(buildProgram({ value: 1 }))]);
      expect(expectFailure(bad).output).to.include("thrown in apply");
      expectSuccess(good);
    });

    it("imports an exported state", async () => {
      expectSuccess(await stack.up(buildProgram({ value: 1 })));
      const other = await createStack();
      await other.importState(await stack.state({ showSecrets: true }));
      expect(expectSuccess(await other.up(buildProgram({ value: 1 }))).changes).to.deep.equal({ same: 2 });
    });
  });

  describe("when interrupted", () => {
    const blockingProgram = buildProgram({ value: 1, blocks: true });
    const waitForCreate = () => waitUntil("create to begin", () => getCalls("create")[0]);

    function isRunning(pid: number): boolean {
      // An orphaned process stays listed as a zombie until it is reaped.
      return /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", `${pid}`], { encoding: "utf8" }).stdout);
    }

    it("ends its provider after kill -9, and creates again after cancel", async () => {
      const run = await stack.startUp(blockingProgram);
      const { pid } = await waitForCreate();
      expect(isRunning(pid)).to.equal(true);
      run.kill("SIGKILL");
      expectFailure(await run.result);
      await waitUntil("the provider to exit", () => !isRunning(pid));

      writeFileSync(join(stack.directory, "release"), "");
      await stack.cancel();
      expect(expectSuccess(await stack.up(blockingProgram)).output).to.include("pending operations");
      expect(getCalls("create")).to.have.length(2);
    });

    it("lets the provider see the first Ctrl-C", async () => {
      const run = await stack.startUp(blockingProgram);
      await waitForCreate();
      run.kill("SIGINT");
      expect(expectFailure(await run.result).output).to.include("Stopped on request.");
      expect((await stack.state()).deployment.pending_operations).to.equal(undefined);
    });
  });
});

describe("the engine monitor outside a provider", () => {
  it("does not end a process whose arguments contain a closed address", () => {
    const monitorPath = JSON.stringify(join(__dirname, "../../dist/provider/clients/engine-monitor"));
    const script = `require(${monitorPath}).watchEngine(); setTimeout(() => console.log("alive"), 300)`;
    expect(spawnSync(process.execPath, ["-e", script, "127.0.0.1:1"], { encoding: "utf8" }).stdout).to.equal("alive\n");
  });
});
