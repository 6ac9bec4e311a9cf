import { isDeepStrictEqual } from "node:util";
import { validateServer } from "../../../spec/machine-rules";
import type { StandaloneServerSpec } from "../../../spec/standalone";
import type { ValidationError } from "../../../spec/validate";
import { Failure } from "../../errors";
import { buildLiveChanges, describeProperty, type WithLabels } from "../../handlers/handler";
import { nicHandler } from "../../handlers/nic";
import { type DesiredServer, diffServerPlacement, serverHandler } from "../../handlers/server";
import { planVolumeDelete } from "../../handlers/volume";
import { type CloudServer, isCube } from "../../model/cloud";
import type { ServerOperation } from "../../model/operation";
import { readCapacity } from "../../observation/capacity";
import { readServer } from "../../observation/servers";
import { deriveCloudName } from "../../planning/persisted-state";
import { validateGroupCount, validateServerCapacity } from "../../planning/preflight/capacity";
import { planReconfiguration } from "../../planning/reconfiguration";
import { formatPlan, formatServerReplacement, RECREATE_MISSING } from "../../report/standalone";
import { appendTag, formatDraftTag, getShortId } from "../../state/tags";
import {
  type Adapter,
  formatManaged,
  getManagedEntries,
  type KnownSpec,
  type Outputs,
  type PlanResult,
  type PreflightContext,
  type ResourceConfig,
} from "./adapter";
import { isDraftForServer } from "./boot-volume-source";
import type { CommandContext } from "./command";
import { addLabels, diffOwnership, getTag, isDraft, listTagged, searchTagged } from "./ownership";
import { listReleasedIps, validateDatacenterId } from "./preflight";
import { requireResource, toOperations } from "./writer";

type Spec = StandaloneServerSpec;
type Config = ResourceConfig<Spec>;

const LIMITED_KEYS = ["cores", "ram", "cpuFamily", "securityGroupIds"] as const;

function buildDesiredServer(config: Config): DesiredServer {
  const { spec, tag } = config;
  const cloudName = appendTag(spec.name, formatDraftTag(tag));
  // IONOS requires it in the create, when no BootVolume is known yet, so it is blank.
  const das = { name: `${spec.name}-das`, type: "DAS", licenceType: "UNKNOWN", bootOrder: "NONE" };
  const volumes = isCube(spec) ? [{ properties: das }] : [];
  return { ...spec, cloudName, volumes, hostname: deriveCloudName(spec.name), managed: getManagedEntries(config) };
}

export class ServerAdapter implements Adapter<Spec> {
  readonly type = "Server";

  constructor(private readonly command: CommandContext) {}

  validate(spec: KnownSpec<Spec>): ValidationError[] {
    return validateServer(spec as Spec, "");
  }

  listManaged({ labels = {}, securityGroupIds }: Spec): string[] {
    return [...formatManaged("label", Object.keys(labels)), ...formatManaged("group", securityGroupIds)];
  }

  async preflight(
    config: ResourceConfig<KnownSpec<Spec>>,
    { isNew, previous }: PreflightContext<Spec>,
  ): Promise<PlanResult> {
    const { spec } = config;
    const existing = isNew ? undefined : previous?.spec;
    if (!spec.datacenterId || (existing && LIMITED_KEYS.every((key) => isDeepStrictEqual(spec[key], existing[key]))))
      return {};
    const datacenter = this.command.getDatacenter(config);
    const [location, capacity] = await Promise.all([datacenter.getLocation(), readCapacity(datacenter, isCube(spec))]);
    return {
      errors: [
        ...validateDatacenterId(spec.datacenterId, location),
        ...validateServerCapacity(spec, existing, capacity),
        ...validateGroupCount(new Set(spec.securityGroupIds).size, capacity, "securityGroupIds"),
      ],
    };
  }

  async diff(id: string, config: Config, previous: Config): Promise<PlanResult> {
    const { spec } = config;
    const datacenter = this.command.getDatacenter(previous);
    const server = await datacenter.getServer(id);
    if (!server) return { replace: true, plan: [RECREATE_MISSING] };
    const reasons = diffServerPlacement(spec, server).map(({ reason }) => reason);
    if (spec.datacenterId !== datacenter.id)
      reasons.push(describeProperty("datacenterId", datacenter.id, spec.datacenterId));
    if (reasons.length > 0) {
      const lostIps = [...(await listReleasedIps(datacenter, [server])), ...server.nics.flatMap((nic) => nic.ipv6Ips)];
      return { replace: true, plan: formatServerReplacement(reasons, lostIps, isCube(server)) };
    }
    if (config.isInProgram) this.command.servers.set(id, spec);
    return { plan: formatPlan((await this.planSteps(id, config)).flat()) };
  }

  create(config: Config, saveId: (id: string) => void): Promise<string> {
    const { spec, tag, subject } = config;
    return this.command.runWithWriter(config, undefined, async (writer) => {
      const findServer = async (wasInterrupted: boolean): Promise<string | undefined> => {
        const servers = await searchTagged(writer.datacenter, "server", tag, spec.name);
        const isUsable = (server: CloudServer): boolean => diffServerPlacement(spec, server).length === 0;
        const committed = servers.find((server) => !isDraft(server, tag));
        if (!committed) return servers.find(isUsable)?.id;
        if ((spec.adopt || wasInterrupted) && isUsable(committed)) return committed.id;
        throw new Failure(
          `${subject}: the server ${committed.name} (${committed.id}) has this resource's ownership tag, but is not in this stack's state. ` +
            "If the state was lost, or the server was retained, set adopt: true and give the server's own zone and type. " +
            "If another backend manages it, give this resource another name in the program.",
        );
      };
      const write = serverHandler.buildCreateRequest(buildDesiredServer(config));
      const id = await writer.findOrCreate(findServer, { write, isVisible: (id) => writer.datacenter.getServer(id) });
      saveId(id);
      this.command.servers.set(id, spec);
      await writer.performSteps(() => this.planSteps(id, config));
      return id;
    });
  }

  update(id: string, config: Config): Promise<void> {
    return this.command.runWithWriter(config, id, (writer) => writer.performSteps(() => this.planSteps(id, config)));
  }

  async observe(id: string, config: Config): Promise<Outputs | undefined> {
    const server = await this.command.getDatacenter(config).getServer(id);
    return server && { ...serverHandler.observe({ ...server, labels: {} }), running: undefined };
  }

  /** The engine does not call `delete` for a BootVolume whose create was killed, so its volume is collected here. */
  delete(id: string, config: Config): Promise<void> {
    return this.command.runWithWriter(config, id, async (writer) => {
      const { datacenter } = writer;
      const server = await readServer(datacenter, id);
      const attachedIds = server?.volumes.map((volume) => volume.id);
      const volumes = await searchTagged(datacenter, "volume", getShortId(id), undefined, attachedIds);
      const servers = [...(await this.listDuplicates(id, config)), ...(server ? [{ ...server, labels: {} }] : [])];
      await writer.performDeletes(servers.map(serverHandler.planDelete));
      const drafts = volumes.filter((volume) => isDraftForServer(getTag(volume), id));
      // The server's token has been deleted with it.
      if (drafts.length > 0)
        await this.command.runWithWriter(config, undefined, (next) =>
          next.performDeletes(drafts.map(planVolumeDelete)),
        );
    });
  }

  /** Returns the drafts of interrupted creates. */
  private async listDuplicates(id: string, config: Config): Promise<WithLabels<CloudServer>[]> {
    const servers = await listTagged(this.command.getDatacenter(config), "server", config.tag);
    return servers.filter((server) => server.id !== id && isDraft(server, config.tag));
  }

  private async planSteps(id: string, config: Config): Promise<ServerOperation[][]> {
    const datacenter = this.command.getDatacenter(config);
    const server = await addLabels(
      datacenter,
      "server",
      requireResource(config, "the server", await readServer(datacenter, id)),
    );
    const isBlank = isDraft(server, config.tag) && !server.bootVolumeId;
    const steps = planReconfiguration(server, {
      otherBootVolumeIds: [],
      running: server.running && server.bootVolumeId !== undefined,
      changes: serverHandler.diff(buildDesiredServer(config), server),
    });
    const deletes = [
      ...(await this.listDuplicates(id, config)).map(serverHandler.planDelete),
      // IONOS may give a new server a NIC without a firewall.
      ...(isBlank ? server.nics.map((nic) => nicHandler.planDelete({ ...nic, serverId: id })) : []),
    ];
    return [
      // A stop releases addresses, so a new server is stopped before it gets its NICs. Any other keeps its power state.
      ...steps.map((operations) => operations.filter(({ kind }) => kind !== "stopServer" || isBlank)),
      toOperations([
        ...buildLiveChanges("server", { kind: "orphans" }, [deletes], "afterRollout"),
        ...diffOwnership("server", server, config),
      ]),
    ];
  }
}
