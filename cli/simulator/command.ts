import { Command, Option } from "commander";
import { type QueueMode, queueModes } from "../../simulator/options";
import { defaultLocation, locations } from "../../simulator/state/locations";
import { createListParser, createNumberParser } from "../options";
import { SHELLS, type Shell } from "./shells";

export interface SimulatorCommandOptions {
  port?: number;
  guestPort?: number[];
  image?: string[];
  privateImage?: string[];
  badImage?: string[];
  location: string;
  timeScale: number;
  queue?: QueueMode;
  profile?: string;
  shell: Shell;
  json?: boolean;
}

export function createSimulatorCommand(): Command {
  const port = createNumberParser(1, 65535, { integer: true });
  return new Command("simulator")
    .summary("run a simulated IONOS, to test a stack")
    .description("Run a simulated IONOS with one datacenter until Ctrl-C, and print the variables to export.")
    .option("--port <port>", "the API's port on 127.0.0.1; default: any free one", port)
    .option(
      "--guest-port <port>",
      "a port on which guests answer, besides those that firewall rules name; repeatable",
      createListParser(port),
    )
    .option("--image <name>", "add a public image by this name, alias or id; repeatable", createListParser(String))
    .option("--private-image <name>", "add a private image by this name or id; repeatable", createListParser(String))
    .option("--bad-image <name>", "guests of this image never become ready; repeatable", createListParser(String))
    .addOption(
      new Option("--location <location>", "of the datacenter").choices(Object.keys(locations)).default(defaultLocation),
    )
    .option("--time-scale <factor>", "real seconds per simulated second; 0 is instant", createNumberParser(0, 1), 0.02)
    .addOption(
      new Option("--queue <mode>", "how requests are ordered; default: the profile's, or parallel").choices(queueModes),
    )
    .option("--profile <file>", "take durations and unknowns from a report of `serverset conformance --json`")
    .addOption(new Option("--shell <shell>", "the variables' syntax").choices(Object.keys(SHELLS)).default("sh"))
    .addOption(new Option("--json", "print the variables as one line of JSON").conflicts("shell"))
    .action(async (options: SimulatorCommandOptions): Promise<void> => {
      const { runSimulator }: typeof import("./run") = require("./run");
      await runSimulator(options);
    });
}
