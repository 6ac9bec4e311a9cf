import type { Step, Workload } from "../job";
import { isInCloud } from "../workload";

export function createUpStep(title: string | undefined, workload: Workload, limit?: number): Step {
  return {
    title,
    limit,
    async act(driver, { sim }): Promise<unknown> {
      const measurement = await driver.up(workload);
      if (!workload.program && !isInCloud(sim, workload))
        throw new Error("The command ended, but the cloud does not match the workload.");
      return measurement;
    },
  };
}

export function createSetupStep(workload: Workload): Step {
  return createUpStep(undefined, workload);
}

export function createDestroyStep(limit?: number): Step {
  return { title: "destroy", limit, act: (driver) => driver.destroy() };
}

export function createPreviewStep(workload: Workload): Step {
  return { title: "preview", repeats: true, act: (driver) => driver.preview(workload) };
}

/** The three commands on an unchanged stack. */
export function createIdleSteps(workload: Workload): Step[] {
  return [
    createPreviewStep(workload),
    { ...createUpStep("idle up", workload), repeats: true },
    { title: "refresh", repeats: true, act: (driver) => driver.refresh() },
  ];
}
