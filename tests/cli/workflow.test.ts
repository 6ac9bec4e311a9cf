import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { expect } from "chai";
import { parse } from "yaml";
import { bin } from "../../package.json";
import { checkout } from "../../tools/link";
import { getActionlint } from "../../tools/programs/packaged";

const FILE = join(checkout, "examples", "pull-request", "serverset-plan.yml");

describe("the pull request workflow", () => {
  const { steps } = parse(readFileSync(FILE, "utf8")).jobs.plan;
  const getStep = (name: string) => steps.find((candidate) => candidate.name === name);
  let directory: string;
  let comments: { id: number; body: string; user: { login: string } }[];

  beforeEach(() => {
    directory = mkdtempSync(join(tmpdir(), "serverset-workflow-"));
    comments = [];
    mkdirSync(join(directory, "node_modules", ".bin"), { recursive: true });
    writeFileSync(join(directory, "package.json"), "{}");
    const launcher = `#!/bin/sh\nexec "${process.execPath}" "${join(checkout, bin.serverset)}" "$@"\n`;
    writeFileSync(join(directory, "node_modules", ".bin", "serverset"), launcher, { mode: 0o755 });
  });
  afterEach(() => rmSync(directory, { recursive: true }));

  /** Runs the Review and Comment steps as the runner does, against the list `comments`. Returns Review's exit code. */
  async function runJob(preview: string, STACK = "production") {
    writeFileSync(join(directory, "preview.json"), preview);
    const env = {
      STACK,
      MAX_ACTION: "RESTART",
      RUNNER_TEMP: directory,
      GITHUB_STEP_SUMMARY: join(directory, "summary"),
    };
    const { status } = spawnSync("bash", ["-eo", "pipefail", "-c", getStep("Review").run], {
      cwd: directory,
      env: { ...env, PATH: process.env.PATH, HOME: directory, npm_config_offline: "true" },
    });
    const issues = {
      listComments: () => comments,
      createComment: ({ body }) => comments.push({ id: comments.length, body, user: { login: "github-actions[bot]" } }),
      updateComment: ({ comment_id, body }) => Object.assign(comments[comment_id], { body }),
    };
    const context = { repo: {}, issue: { number: 1 }, payload: { pull_request: { head: { sha: "abc" } } } };
    const github = { rest: { issues }, paginate: (list) => list() };
    await runInNewContext(`(async () => {${getStep("Comment").with.script}})()`, {
      require,
      process: { env },
      context,
      github,
    });
    return status;
  }

  const UNCHANGED = JSON.stringify({ steps: [], changeSummary: { same: 1 } });

  it("passes actionlint", async () => {
    const { status, stdout, stderr } = spawnSync(await getActionlint(), [FILE], { encoding: "utf8" });
    expect(status, stdout + stderr).to.equal(0);
  });

  it("keeps one comment for each stack, and does not edit a user's copy of it", async () => {
    const copy = { id: 0, body: "<!-- serverset plan production -->\nquoted", user: { login: "reviewer" } };
    comments.push({ ...copy });
    for (const stack of ["production", "staging", "production"]) expect(await runJob(UNCHANGED, stack)).to.equal(0);
    expect(comments).to.have.length(3);
    expect(comments[0]).to.deep.equal(copy);
    expect(comments[1].body).to.include("ServerSet plan for production").and.include("No ServerSet changes.");
  });

  it("fails, and replaces the earlier plan, when Pulumi printed nothing", async () => {
    await runJob(UNCHANGED);
    expect(await runJob("")).to.equal(2);
    expect(comments).to.have.length(1);
    expect(comments[0].body).to.include("There is no plan").and.not.include("No ServerSet changes");
  });
});
