// Kills an operation at each of its writes. The operations are in several files, so that mocha's jobs share them.
import { expect } from "chai";
import { sleep } from "../../../provider/wait";
import type { Conditions } from "../environment";
import { DEFAULT_PARAMETERS, type ProgramParameters } from "../parameters";
import { runScenario } from "../scenario";

type Edit = Partial<ProgramParameters>;

export const STATEFUL: Edit = { dataVolumes: 1, fixedIps: 10, floatingIp: true, loadBalanced: true, extraNic: "own" };
export const NEW_IMAGE: Edit = { image: "ubuntu:24.04" };

/** `from` is undefined for a set that does not exist yet, and `to` for a destroy. With `fails`, `to` never converges. */
type Operations = Record<string, { from?: Edit; to?: Edit; fails?: boolean; conditions?: Conditions }>;

const RECOVERIES = ["the same program", "the same program, later", "the old program", "destroy"] as const;

/** By default each kill is followed by one of the recoveries, round-robin. With CRASH_SWEEP=full, by all of them. */
const IS_FULL = process.env.CRASH_SWEEP === "full";

export function defineCrashTests(operations: Operations): void {
  for (const [operation, { from, to, fails, conditions = {} }] of Object.entries(operations)) {
    const oldParameters = { ...DEFAULT_PARAMETERS, ...from };
    const newParameters = { ...oldParameters, ...to };
    const recoveries = RECOVERIES.filter((recovery) =>
      recovery === "the old program" ? from && to : !(recovery.startsWith("the same program") && fails),
    );
    for (const [position, recovery] of recoveries.entries()) {
      it(`of ${operation}, ${recovery} finishes with no duplicate and no orphan`, async () => {
        /** Returns false if the run has fewer writes than `atWrite`. */
        const killAndRecover = (atWrite: number) =>
          runScenario({ hasShortRequests: true, ...conditions }, async (scenario) => {
            if (from) await scenario.up(oldParameters);
            const faults = [{ atWrite, kill: true as const }];
            const run = await (to ? scenario.up(newParameters, faults) : scenario.destroy(faults));
            if (recovery.endsWith("later")) await sleep(600_000);
            if (recovery !== "destroy")
              await scenario.converge(
                recovery === "the old program" ? oldParameters : { ...newParameters, timing: "now" },
              );
            await scenario.destroy();
            return run.hasInjectedFault;
          });
        const [firstWrite, stride] = IS_FULL ? [1, 1] : [position + 1, recoveries.length];
        let atWrite = firstWrite;
        while (await killAndRecover(atWrite)) atWrite += stride;
        expect(atWrite, "the first write beyond the run").to.be.greaterThan(4);
      });
    }
  }
}
