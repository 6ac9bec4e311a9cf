// A new image replaces the resource: `create` boots the server from the new volume, and the engine deletes the old one
// at the end of the command.
import { isDeepStrictEqual } from "node:util";
import { errorIf, validateBootVolume } from "../../../spec/machine-rules";
import type { StandaloneBootVolumeSpec } from "../../../spec/standalone";
import { formatValidationErrors, type ValidationError } from "../../../spec/validate";
import { isDefinite } from "../../clients/ionos/errors";
import { parseUserData } from "../../cloud-init";
import { Failure, getErrorMessage } from "../../errors";
import { bootVolumeHandler, type DesiredBootVolume, resolveHotPlugFlags } from "../../handlers/boot-volume";
import type { WithLabels } from "../../handlers/handler";
import { type CloudServer, type CloudVolume, isCube, isPoweredOff } from "../../model/cloud";
import type { PinnedImage } from "../../model/config";
import type { ServerOperation } from "../../model/operation";
import { readServer } from "../../observation/servers";
import { listImageWarnings, resolveImage, validateImageSettings } from "../../planning/images";
import { validateDataVolumeFormat, validateVolumeSize } from "../../planning/preflight/volumes";
import { formatReasons } from "../../report/reasons";
import { formatEffects, formatPlan, RECREATE_MISSING, UPDATE_ADDRESS_OUTPUTS } from "../../report/standalone";
import { parseCheckpoint } from "../../state/checkpoint";
import { appendTag, getShortId } from "../../state/tags";
import {
  type Adapter,
  formatManaged,
  getManagedEntries,
  type KnownSpec,
  type Outputs,
  type PlanResult,
  type PreflightContext,
  parseManaged,
  type ResourceConfig,
} from "./adapter";
import {
  diffVolume,
  hasVolume,
  isRunningFrom,
  planBoot,
  planCheckpointLabels,
  planDetach,
  planVolumeSteps,
  type VolumeSnapshot,
} from "./boot-volume-plan";
import {
  computeDraftTag,
  encodeUserData,
  inspectUserData,
  listReplacementReasons,
  type VolumeConfig,
} from "./boot-volume-source";
import type { CommandContext } from "./command";
import { addLabels, getTag, isDraft, listTagged, searchTagged } from "./ownership";
import { listReleasedIps, validateDatacenterId, validateServerId } from "./preflight";
import { type ResourceWriter, requireResource } from "./writer";

type Spec = StandaloneBootVolumeSpec;
type KnownConfig = ResourceConfig<KnownSpec<Spec>>;

function groupIpsByLan(server: CloudServer | undefined): Record<string, string[]> {
  const ipsByLan: Record<string, string[]> = {};
  for (const { lan, ips } of server?.nics ?? []) ipsByLan[lan] = [...(ipsByLan[lan] ?? []), ...ips];
  return ipsByLan;
}

export class BootVolumeAdapter implements Adapter<Spec> {
  readonly type = "BootVolume";

  constructor(private readonly command: CommandContext) {}

  validate(spec: KnownSpec<Spec>): ValidationError[] {
    const ram = this.command.servers.get(spec.serverId ?? "")?.ram;
    const reason =
      "a DAS volume gets its image only when its Cube is created. Give another type, which a Cube can boot from too, or use a ServerSet with one replica.";
    if (spec.type === "DAS") return [{ path: "type", reason }];
    return [...validateBootVolume(spec as Spec, ram, ""), ...inspectUserData(spec.userData).errors];
  }

  listManaged({ labels = {}, serverId }: Spec): string[] {
    return [...formatManaged("label", Object.keys(labels)), ...formatManaged("server", serverId ? [serverId] : [])];
  }

  async preflight(config: KnownConfig, { previous, isNew, unknownKeys }: PreflightContext<Spec>): Promise<PlanResult> {
    const { spec, tag } = config;
    const { datacenterId, serverId, image: reference } = spec;
    const other = serverId ? this.command.bootVolumes.getOrInsert(serverId, config) : config;
    if (other.tag !== tag)
      return {
        errors: [{ path: "serverId", reason: `${other.subject} names this server too. Remove one of the two.` }],
      };
    if (!datacenterId || !reference) return { pinnedImage: previous?.pinnedImage };

    const datacenter = this.command.getDatacenter(config);
    const location = await datacenter.getLocation();
    if (!location) return { errors: validateDatacenterId(datacenterId, location) };
    const isUnchanged = previous?.spec.image === reference && previous.spec.datacenterId === datacenterId;
    const pinned = isUnchanged ? previous.pinnedImage : undefined;
    const images = pinned && !isNew ? undefined : await datacenter.listImages([reference, pinned?.id ?? ""]);
    const isPinUsable = pinned && (images?.some(({ id }) => id === pinned.id) ?? true);
    const image = isPinUsable ? pinned : resolveImage(reference, location, images ?? []);
    if (typeof image === "string") return { errors: [{ path: "image", reason: image }] };

    const server = await this.readServer(config);
    const mayGetLogin = unknownKeys.includes("sshKeys") || unknownKeys.includes("imagePassword");
    const imageErrors = validateImageSettings(spec as Spec, image, encodeUserData(spec.userData) !== undefined, "");
    const runsUserData = isNew || (serverId !== undefined && serverId !== previous?.spec.serverId);
    const plan = [
      ...inspectUserData(spec.userData).warnings,
      ...listImageWarnings(reference, image, isNew && Boolean(spec.userData)),
    ];
    if (pinned && !isPinUsable) plan.push(`IONOS has deleted ${pinned.name}, so the new volume gets ${image.name}`);
    if (!previous && server?.running && server.bootVolumeId) {
      const effects = await this.formatSwapEffects(config, server);
      plan.push(
        [`the running ${server.name} boots from the new volume, and its present one is detached`, ...effects].join(
          ", ",
        ),
      );
    }
    const errors = [
      ...validateServerId(serverId, server),
      ...imageErrors.filter(({ path }) => !(mayGetLogin && path === "sshKeys")),
      ...(runsUserData ? await this.validateDataVolumes(config, server) : []),
    ];
    return { errors, plan, pinnedImage: image };
  }

  async diff(id: string, config: VolumeConfig, previous: VolumeConfig): Promise<PlanResult> {
    const datacenter = this.command.getDatacenter(previous);
    const volume = await datacenter.getVolume(id);
    const reasons = volume ? listReplacementReasons(config, previous, volume) : [];
    if (!volume || reasons.length > 0) {
      const action = volume
        ? `new boot volume (${formatReasons(reasons)}), the old one is deleted with its data`
        : RECREATE_MISSING;
      return {
        replace: true,
        plan: [action, ...(await this.formatSwapEffects(config, await this.readServer(config)))],
      };
    }
    const snapshot = await this.observeSnapshot(id, config);
    const { server, holder } = snapshot;
    const operations = planVolumeSteps(snapshot, this.buildDesiredVolume(config, server), config).flat();
    const plan = formatPlan(operations, {
      releasedIps: await this.listReleasedIps(config, operations, server, holder),
    });
    const hasNewIps = !isDeepStrictEqual(groupIpsByLan(server), previous.outputs.serverIps);
    return {
      plan: plan.length === 0 && hasNewIps ? UPDATE_ADDRESS_OUTPUTS : plan,
      errors: this.validateSnapshot(snapshot, config),
    };
  }

  /** It saves no id on a failure, because the engine would then delete the volume that this one replaces. */
  create(config: VolumeConfig, _saveId: unknown, isReplacement: boolean): Promise<string> {
    const { spec, tag } = config;
    return this.command.runWithWriter(config, spec.serverId, async (writer) => {
      const server = await this.readServer(config);
      this.assertValid(config, await this.validateDataVolumes(config, server));
      const draftTag = computeDraftTag(config);
      const adoptedId = !isReplacement && this.command.servers.get(server?.id ?? "")?.adopt && server?.bootVolumeId;
      const findVolume = async (): Promise<string | undefined> => {
        const volumes = await searchTagged(
          writer.datacenter,
          "volume",
          tag,
          spec.name,
          server?.volumes.map(({ id }) => id),
        );
        const isAdopted = (volume: WithLabels<CloudVolume>): boolean =>
          volume.id === adoptedId && !isDraft(volume, tag);
        return (volumes.find((volume) => getTag(volume) === draftTag) ?? volumes.find(isAdopted))?.id;
      };
      const serverZone = server?.availabilityZone ?? "AUTO";
      const id = await writer.findOrCreate(findVolume, {
        write: bootVolumeHandler.buildCreateRequest({
          ...this.buildDesiredVolume(config, server),
          cloudName: appendTag(spec.name, draftTag),
          userDataBase64: encodeUserData(spec.userData),
          serverZone,
        }),
        mayChangeZone: !spec.availabilityZone && serverZone !== "AUTO",
        isVisible: (id) => writer.datacenter.getVolume(id),
      });
      await this.applyWithRollback(writer, id, config);
      return id;
    });
  }

  update(id: string, config: VolumeConfig): Promise<void> {
    const serverId = config.spec.serverId ?? parseManaged("server", config.managed)[0];
    return this.command.runWithWriter(config, serverId, (writer) => this.applyWithRollback(writer, id, config));
  }

  async observe(id: string, config: VolumeConfig): Promise<Outputs | undefined> {
    const volume = await this.command.getDatacenter(config).getVolume(id);
    if (!volume) return undefined;
    const { type, serverId, ...outputs } = bootVolumeHandler.observe({ ...volume, labels: {} });
    return { ...outputs, serverIps: groupIpsByLan(await this.readServer(config)) };
  }

  delete(id: string, config: VolumeConfig): Promise<void> {
    const { spec, tag, subject, isInProgram } = config;
    return this.command.runWithWriter(config, spec.serverId, async (writer) => {
      await writer.acquireToken();
      const server = await this.readServer(config);
      const isReplaced = server && this.command.bootVolumes.get(server.id)?.tag === tag;
      if (isReplaced && !(server.running && server.bootVolumeId)) {
        throw new Failure(
          `${subject}: the server ${server.name} does not run from the new volume, so the old one was not deleted. Run \`pulumi up\` again.`,
        );
      }
      // While the resource is in the program, the next `up` resumes from its drafts.
      const volumes = isInProgram ? [] : await searchTagged(writer.datacenter, "volume", tag, spec.name);
      const draftIds = volumes.flatMap((volume) => (isDraft(volume, tag) ? volume.id : []));
      for (const volumeId of new Set([id, ...draftIds])) await this.deleteVolume(writer, volumeId, config);
      if (server && !isInProgram) await writer.performSteps(async () => [planCheckpointLabels(server)]);
    });
  }

  private async deleteVolume(writer: ResourceWriter, id: string, config: VolumeConfig): Promise<void> {
    const volume = await writer.datacenter.getVolume(id);
    if (!volume) return;
    const holder = await this.findHolder(volume, config);
    if (holder && !holder.isManaged) {
      throw new Failure(
        `${config.subject}: the volume is attached to the server ${holder.name} (${holder.id}), which the program does not name, so it was not deleted. Detach it there first.`,
      );
    }
    if (
      holder &&
      !isPoweredOff(holder) &&
      (this.command.servers.has(holder.id) || this.command.bootVolumes.has(holder.id))
    ) {
      throw new Failure(
        `${config.subject}: the server ${holder.name} runs ${isRunningFrom(holder, id) ? "from" : "with"} this volume, so it was not deleted. ` +
          "Give the server another BootVolume, remove the Server too, or stop it first.",
      );
    }
    if (holder) await writer.performSteps(async () => [planDetach(holder, id)]);
    await writer.performDeletes([bootVolumeHandler.planDelete({ ...volume, labels: {} })]);
  }

  private async applyWithRollback(writer: ResourceWriter, id: string, config: VolumeConfig): Promise<void> {
    try {
      await writer.performSteps(async () => {
        const snapshot = await this.observeSnapshot(id, config, writer.bootVolumeIds);
        if (config.spec.serverId) requireResource(config, "its server", snapshot.server);
        this.assertValid(config, this.validateSnapshot(snapshot, config));
        writer.bootVolumeIds = [id, ...snapshot.otherVolumes.map((volume) => volume.id)];
        return planVolumeSteps(snapshot, this.buildDesiredVolume(config, snapshot.server), config);
      });
    } catch (error) {
      if (isDefinite(error))
        await this.rollBack(writer, id, config).catch((cause) => this.command.runtime.log(getErrorMessage(cause)));
      throw error;
    }
  }

  /** Returns the server to the volume in its checkpoint, and deletes a draft that it does not run from. */
  private async rollBack(writer: ResourceWriter, id: string, config: VolumeConfig): Promise<void> {
    const { volume, server } = await this.observeSnapshot(id, config);
    if (server && isRunningFrom(server, id)) return;
    const checkpoint = server && parseCheckpoint(server.labels);
    const volumes = checkpoint ? [...server.volumes, ...(await writer.datacenter.listVolumes())] : [];
    const bootVolumeId = volumes.find((other) => getShortId(other.id) === checkpoint?.bootVolumeShortId)?.id;
    if (bootVolumeId) {
      this.command.runtime.log(`${config.subject}: rolling back to the previous boot volume`);
      const otherBootVolumeIds = bootVolumeId === id ? [] : [id];
      const target = { bootVolumeId, otherBootVolumeIds, running: Boolean(checkpoint?.needsReboot), changes: [] };
      await writer.performSteps(async () => {
        const current = requireResource(config, "its server", await this.readServer(config));
        return [...planBoot(current, target), planCheckpointLabels(current)];
      });
    }
    if (isDraft(volume, config.tag) && bootVolumeId !== id) await this.deleteVolume(writer, id, config);
  }

  private assertValid({ subject }: VolumeConfig, errors: ValidationError[]): void {
    if (errors.length > 0) throw new Failure(`${subject}: ${formatValidationErrors(errors)}`);
  }

  private validateSnapshot(snapshot: VolumeSnapshot, config: VolumeConfig): ValidationError[] {
    const { volume, server, holder } = snapshot;
    const changes = diffVolume(snapshot, this.buildDesiredVolume(config, server));
    return [
      ...validateVolumeSize(config.spec.size, volume, ""),
      ...errorIf(
        holder && !holder.isManaged && (server || changes.some(({ requiresStop }) => requiresStop)),
        "serverId",
        `the volume is attached to the server ${holder?.name} (${holder?.id}). Name that server, or detach it there.`,
      ),
    ];
  }

  private async validateDataVolumes(config: KnownConfig, server: CloudServer | undefined): Promise<ValidationError[]> {
    if (!server || config.spec.allowDataVolumeFormat) return [];
    const bootIds = [server.bootVolumeId, ...(await this.listVolumes(config, server)).map(({ id }) => id)];
    const names = server.volumes.flatMap(({ id, name }) => (bootIds.includes(id) ? [] : name || id));
    return names.length > 0 ? validateDataVolumeFormat(parseUserData(config.spec.userData), names.join(", ")) : [];
  }

  private async formatSwapEffects(config: KnownConfig, server: WithLabels<CloudServer> | undefined): Promise<string[]> {
    const target = { bootVolumeId: "new", otherBootVolumeIds: [], running: true, changes: [] };
    const operations = server ? planBoot(server, target).flat() : [];
    return formatEffects(operations, { releasedIps: await this.listReleasedIps(config, operations, server) });
  }

  private async listReleasedIps(
    config: KnownConfig,
    operations: readonly ServerOperation[],
    ...servers: (CloudServer | undefined)[]
  ): Promise<string[]> {
    const stopped = operations.flatMap(
      ({ kind, serverId }) => (kind === "stopServer" && servers.find((server) => server?.id === serverId)) || [],
    );
    return listReleasedIps(
      this.command.getDatacenter(config),
      stopped.filter((server) => !isCube(server)),
    );
  }

  private buildDesiredVolume(config: VolumeConfig, server: CloudServer | undefined): DesiredBootVolume {
    const image = config.pinnedImage as PinnedImage;
    const ram = server && (this.command.servers.get(server.id)?.ram ?? server.ram);
    const flags = resolveHotPlugFlags(config.spec, image, ram);
    return { settings: config.spec, image, flags, managed: getManagedEntries(config) };
  }

  /** `knownIds` are other volumes of the resource, which no list may show once they are detached. */
  private async observeSnapshot(
    id: string,
    config: VolumeConfig,
    knownIds: readonly string[] = [],
  ): Promise<VolumeSnapshot> {
    const datacenter = this.command.getDatacenter(config);
    const [found, server, lans] = await Promise.all([
      datacenter.getVolume(id),
      this.readServer(config),
      datacenter.listLans(),
    ]);
    const volume = await addLabels(datacenter, "volume", requireResource(config, "the volume", found));
    const holder =
      server && hasVolume(server, id) ? { ...server, isManaged: true } : await this.findHolder(volume, config);
    const otherVolumes = (await this.listVolumes(config, server, knownIds)).filter((other) => other.id !== id);
    return { volume, server, holder, otherVolumes, lans };
  }

  /** A volume may name only a server that boots from it, so the program's servers are read too. */
  private async findHolder(volume: CloudVolume, config: VolumeConfig): Promise<VolumeSnapshot["holder"]> {
    const managedIds = parseManaged("server", config.managed);
    const ids = volume.serverId ? [volume.serverId] : managedIds;
    const servers = await Promise.all(ids.map((id) => readServer(this.command.getDatacenter(config), id)));
    const holder = servers.find((server) => hasVolume(server, volume.id));
    return holder && { ...holder, isManaged: managedIds.includes(holder.id) };
  }

  private listVolumes(
    config: KnownConfig,
    server?: CloudServer,
    knownIds: readonly string[] = [],
  ): Promise<WithLabels<CloudVolume>[]> {
    const attachedIds = server?.volumes.map(({ id }) => id) ?? [];
    return listTagged(this.command.getDatacenter(config), "volume", config.tag, [...attachedIds, ...knownIds]);
  }

  private async readServer(config: KnownConfig): Promise<WithLabels<CloudServer> | undefined> {
    const datacenter = this.command.getDatacenter(config);
    const server = config.spec.serverId ? await readServer(datacenter, config.spec.serverId) : undefined;
    return server && addLabels(datacenter, "server", server);
  }
}
