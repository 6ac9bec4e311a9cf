import type { Job } from "../../runtime/job";
import type { Server } from "../../state/model";
import { delayVmState, powerOffServer, powerOnServer } from "../../state/power";
import { buildUpdateJob, type Context, getServer } from "../context";
import { ApiError } from "../errors";
import { isCube } from "./cubes";

export function startServer(context: Context): Job {
  return buildStartJob(context, getNonCube(context));
}

export function stopServer(context: Context): Job {
  const server = getNonCube(context);
  return buildPowerJob(context, server, {
    getDisruption: () => ({ server, cause: "stop" }),
    apply: () => powerOffServer(context.cloud, server),
  });
}

export function resumeCube(context: Context): Job {
  return buildStartJob(context, getCube(context));
}

/** A suspended Cube retains its resources, including its addresses. */
export function suspendCube(context: Context): Job {
  const server = getCube(context);
  return buildPowerJob(context, server, {
    getDisruption: () => ({ server, cause: "stop" }),
    apply: () => {
      server.vmState = "SUSPENDED";
    },
  });
}

export function rebootServer(context: Context): Job {
  const server = getServer(context);
  return { ...buildStartJob(context, server), getDisruption: () => ({ server, cause: "reboot" }) };
}

function buildStartJob(context: Context, server: Server): Job {
  return buildPowerJob(context, server, {
    seconds: context.cloud.settings.durations.reboot,
    getDisruption: () => (server.vmState === "RUNNING" ? undefined : { server, cause: "reboot" }),
    apply: () => powerOnServer(context.cloud, server),
  });
}

function buildPowerJob(context: Context, server: Server, job: Partial<Job>): Job {
  const apply = (): void => {
    job.apply?.();
    delayVmState(context.cloud, server);
  };
  return buildUpdateJob(context, server, {}, { ...job, apply, response: { status: 202 } });
}

function getCube(context: Context): Server {
  const server = getServer(context);
  if (!isCube(server)) throw ApiError.createVdcError(`Server ${server.id} is not a Cube. Use stop and start`);
  return server;
}

function getNonCube(context: Context): Server {
  const server = getServer(context);
  if (isCube(server)) throw ApiError.createVdcError(`Server ${server.id} is a Cube. Use suspend and resume`);
  return server;
}
