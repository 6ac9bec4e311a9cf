// The user's own commands, on the machine that runs Pulumi.
import type { Command, ExecSpec } from "../../spec/workloads";
import { getReplicaName } from "../model/config";
import type { ManagedServer } from "../model/replica";
import type { Role, SetSnapshot } from "../model/snapshot";
import { getGuestAddress } from "../planning/desired";
import { getReplicaRole } from "../report/plan";
import type { Runtime } from "../runtime";
import { findLeader, quoteOutput, readMembers, shareWithinTick, type Workload } from "./workload";

type Variables = Record<string, string | undefined>;

/** `readRole` reads the set's role from whichever source it has. */
export function createExecWorkload(
  runtime: Runtime,
  spec: ExecSpec,
  readRole: (snapshot: SetSnapshot) => Promise<Role>,
): Workload {
  const { getRole, checkReady, switchOver, timeoutSeconds } = spec;
  const readSharedRole = shareWithinTick(readRole);

  function buildVariables(snapshot: SetSnapshot, server: ManagedServer, prefix: string): Variables {
    const addresses = [...server.managedNics].map(([nic, { ips, ipv6Ips }]) => [nic, [...ips, ...ipv6Ips]]);
    return {
      [`${prefix}_NAME`]: getReplicaName(snapshot.config.persisted, server.index),
      [`${prefix}_INDEX`]: String(server.index),
      [`${prefix}_ADDRESS`]: getGuestAddress(snapshot, server, spec) ?? "",
      [`${prefix}_ADDRESSES`]: JSON.stringify(Object.fromEntries(addresses)),
    };
  }

  function quote(snapshot: SetSnapshot, output: string): string {
    const { guestProxy = "" } = snapshot.config.spec;
    return quoteOutput(snapshot, output, [spec.env, guestProxy, URL.parse(guestProxy)?.password]);
  }

  /** Resolves to the standard output, or to the failure reason. */
  async function run(
    name: keyof Workload,
    command: Command,
    snapshot: SetSnapshot,
    server: ManagedServer,
    variables: Variables,
  ): Promise<{ stdout: string } | string> {
    const { spec: set, persisted } = snapshot.config;
    const env = {
      ...spec.env,
      SERVERSET_NAME: persisted.name,
      SERVERSET_PROXY: set.guestProxy,
      ...buildVariables(snapshot, server, "REPLICA"),
      ...variables,
    };
    const { error, stdout, stderr } = await runtime.runCommand({ command, env, timeoutSeconds });
    if (error === undefined) return { stdout };
    const output = quote(snapshot, `${stdout}\n${stderr}`);
    return `workload.exec.${name} ${error}${output && `: ${output}`}`;
  }

  return {
    getRole:
      getRole &&
      (async (snapshot) => {
        const members = await readMembers(snapshot, async (server) => {
          const result = await run("getRole", getRole, snapshot, server, { REPLICA_ROLE: "UNKNOWN" });
          if (typeof result === "string") return result;
          const role = result.stdout.trim().toUpperCase();
          if (role === "ACTIVE" || role === "PASSIVE") return { role };
          return `it printed "${quote(snapshot, result.stdout)}", and must print ACTIVE or PASSIVE`;
        });
        return findLeader(snapshot, "workload.exec.getRole", members, ({ role }) => role === "ACTIVE").role;
      }),
    checkReady:
      checkReady &&
      (async (snapshot, server) => {
        const REPLICA_ROLE = getReplicaRole(await readSharedRole(snapshot), server.index);
        const result = await run("checkReady", checkReady, snapshot, server, { REPLICA_ROLE });
        return typeof result === "string" ? { message: result } : undefined;
      }),
    switchOver:
      switchOver &&
      (async (snapshot, active, candidate) => {
        const variables = { REPLICA_ROLE: "ACTIVE", ...buildVariables(snapshot, candidate, "CANDIDATE") };
        const result = await run("switchOver", switchOver, snapshot, active, variables);
        return typeof result === "string" ? result : undefined;
      }),
  };
}
