// A history is a scenario as data, so that it can be generated, shrunk and kept as a regression test.

import type { Flags } from "../../cli/conformance/in-process-engine";
import { sleep } from "../../provider/wait";
import { type Conditions, getUserData, isRenamed, type Role } from "./environment";
import { applyOutOfBandEdit, type OutOfBandEdit } from "./out-of-band-edits";
import {
  BROKEN_IMAGE,
  FAILING_USER_DATA,
  getIndexes,
  INSUFFICIENT_RAM,
  OVERSIZED_USER_DATA,
  type ProgramParameters,
} from "./parameters";
import type { InjectedFault } from "./run";
import { runScenario, type Scenario } from "./scenario";

const GUEST_BOOT_MS = 30_000;

export type Step =
  | { up: Partial<ProgramParameters>; faults?: InjectedFault[]; flags?: Flags }
  | { revert: true; faults?: InjectedFault[] }
  /** Returns to the program before the last one that succeeded. */
  | { undo: true; faults?: InjectedFault[] }
  | { destroy: true; faults?: InjectedFault[] }
  | { refresh: true }
  | { role: Role }
  | { wait: number }
  | OutOfBandEdit;

export interface History {
  conditions: Conditions;
  start: Partial<ProgramParameters>;
  steps: Step[];
}

/** Only a health check can tell that a guest is still booting after an operator's reboot. */
async function editBetweenRuns({ environment }: Scenario, edit: OutOfBandEdit): Promise<void> {
  const { events } = environment.simulator;
  const eventCount = events.length;
  applyOutOfBandEdit(environment, edit);
  const hasBooted = events.slice(eventCount).some(({ type }) => type === "serverBooted");
  if (hasBooted && environment.context.readiness !== "healthCheck") await sleep(GUEST_BOOT_MS);
}

async function runStep(scenario: Scenario, step: Step): Promise<unknown> {
  if ("up" in step) {
    // Until the next `up`, only Rollout's state has the ids of the rules that were created with their server.
    const rules = scenario.environment.getServers().flatMap(({ nics }) => nics.flatMap((nic) => nic.rules));
    const losesRuleId = step.flags?.replace === "rollout" && rules.some(isRenamed);
    return scenario.up(step.up, step.faults, losesRuleId ? {} : step.flags);
  }
  if ("revert" in step) return scenario.up(scenario.lastGoodParameters, step.faults);
  if ("undo" in step) return scenario.up(scenario.goodParameters.at(-2), step.faults);
  if ("destroy" in step) return scenario.destroy(step.faults);
  if ("refresh" in step) return scenario.refresh();
  if ("edit" in step) return editBetweenRuns(scenario, step);
  if ("wait" in step) return sleep(step.wait * 1000);
  scenario.environment.role = step.role;
}

/** The last program, without whatever rightly prevents a run from converging. */
function getRecoveryParameters({ environment, parameters, runs }: Scenario, steps: readonly Step[]): ProgramParameters {
  const getMaxSize = (name: "bootSize" | "dataVolumeSize"): any => Math.max(...runs.map((run) => run.parameters[name]));
  const hasDeletedRule = steps
    .flatMap((step): object[] => [step, ...(("faults" in step && step.faults) || [])])
    .some((entry) => "edit" in entry && entry.edit === "deleteRule");
  const failsAnalysis = (userData?: string) => FAILING_USER_DATA.some((value) => value === userData);
  // The analysis after one replica's update also sees the errors of those that still run the old version.
  const mayHaveErrors = environment
    .getVolumes()
    .some((volume) => failsAnalysis(getUserData(volume)) && (volume.serverId || environment.simulator.pending > 0));
  return {
    ...parameters,
    analysis: parameters.analysis && !mayHaveErrors,
    image: parameters.image === BROKEN_IMAGE ? "ubuntu:24.04" : parameters.image,
    ram: parameters.ram === INSUFFICIENT_RAM ? 4096 : parameters.ram,
    userData:
      parameters.userData === OVERSIZED_USER_DATA || failsAnalysis(parameters.userData) ? "b" : parameters.userData,
    bootSize: getMaxSize("bootSize"),
    dataVolumeSize: getMaxSize("dataVolumeSize"),
    stopped: parameters.stopped === "last" ? undefined : parameters.stopped,
    // It would defer a rule's repair to the update of the replica that fails without the rule.
    minimalAction: hasDeletedRule ? "NONE" : parameters.minimalAction,
    canary: undefined,
    maxAction: "REPLACE",
    timing: "now",
  };
}

/** Every history ends with a recovery and a destroy. */
export function runHistory({ conditions, start, steps }: History): Promise<void> {
  return runScenario(conditions, async (scenario) => {
    await scenario.up(start);
    for (const step of steps) await runStep(scenario, step);
    scenario.repairGuests();
    const parameters = getRecoveryParameters(scenario, steps);
    scenario.environment.role = getIndexes(parameters)[0];
    await scenario.converge(parameters);
    await scenario.destroy();
  });
}
