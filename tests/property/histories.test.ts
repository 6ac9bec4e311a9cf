import * as fc from "fast-check";
import { histories } from "./histories";
import { runHistory } from "./history";

// For a longer run: HISTORIES=10000 SEED=7 npx mocha tests/property/histories.test.ts. See also search.ts.
const numRuns = Number(process.env.HISTORIES ?? 200);
const seed = Number(process.env.SEED ?? 1);

describe("random histories", () => {
  it(`satisfy every invariant after every event in the cloud (${numRuns} from seed ${seed})`, async function () {
    this.timeout(0);
    await fc.assert(fc.property(histories, runHistory), { numRuns, seed, includeErrorInReport: true });
  });
});
