import { AsyncLocalStorage } from "node:async_hooks";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";

// The Automation API's host for inline programs. Its `Stack` class is not used because it starts three
// processes for one `up`, hands them this process's environment, and hides the one that a test has to kill.
const { LanguageServer } = require("@pulumi/pulumi/automation/server");
const { LanguageRuntimeService } = require("@pulumi/pulumi/proto/language_grpc_pb");
const { grpcChannelOptions, grpcClientOptions } = require("@pulumi/pulumi/runtime/settings");

// The SDK never closes its channels. A new engine that gets an old one's port must not inherit the dead connection.
grpcClientOptions["grpc.use_local_subchannel_pool"] = 1;

/** Declares resources, and may return the stack's outputs. */
export type Program = () => unknown;

export interface ProgramHost {
  address: string;
  close(): void;
}

interface ProgramScope {
  onError?: (error: unknown) => void;
}

const scopes = new AsyncLocalStorage<ProgramScope>();

// A failing program leaves rejected promises behind. They belong to its run only: not to another stack's
// program, and not to the test runner, which would fail whichever test is running.
const emit = process.emit.bind(process) as (event: string, ...args: unknown[]) => boolean;
process.emit = ((event: string, ...args: unknown[]): boolean => {
  const scope = scopes.getStore();
  if (!scope || (event !== "unhandledRejection" && event !== "uncaughtException")) return emit(event, ...args);
  scope.onError?.(args[0]);
  return true;
}) as typeof process.emit;

/** Serves `program` to a CLI that is started with `--client`. */
export async function hostProgram(program: Program): Promise<ProgramHost> {
  const scope: ProgramScope = {};
  const language = new LanguageServer(async (): Promise<unknown> => program());
  const run = language.run.bind(language);
  language.run = (...args: unknown[]): void => {
    const others = process.listeners("uncaughtException");
    scopes.run(scope, run, ...args);
    const handler = process.listeners("uncaughtException").find((listener) => !others.includes(listener));
    if (!handler) return;
    scope.onError = handler as ProgramScope["onError"];
    process.off("uncaughtException", handler).off("unhandledRejection", handler);
  };

  const server = new Server(grpcChannelOptions);
  server.addService(LanguageRuntimeService, language);
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", ServerCredentials.createInsecure());
  return {
    address: `127.0.0.1:${port}`,
    close(): void {
      scope.onError = undefined;
      server.forceShutdown();
    },
  };
}
