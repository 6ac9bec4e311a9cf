import { isDeepStrictEqual } from "node:util";
import { findDuplicates, validateNic } from "../../../spec/machine-rules";
import type { StandaloneNicSpec } from "../../../spec/standalone";
import { formatValidationErrors, type ValidationError } from "../../../spec/validate";
import { Failure } from "../../errors";
import { findLans } from "../../handlers/lan";
import { type DesiredNic, nicHandler, type ObservedNic, planNicRemoval, resolveFirewall } from "../../handlers/nic";
import { type CloudServer, getBootVolume } from "../../model/cloud";
import type { ServerOperation } from "../../model/operation";
import { readCapacity } from "../../observation/capacity";
import { validateGroupCount } from "../../planning/preflight/capacity";
import { validateLanReference, validateNicOnLan } from "../../planning/preflight/network";
import { formatTransition } from "../../report/reasons";
import { formatNicAddition, formatPlan, RECREATE_MISSING, UPDATE_ADDRESS_OUTPUTS } from "../../report/standalone";
import { extractTag, stripTag } from "../../state/tags";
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
import type { CommandContext } from "./command";
import { validateDatacenterId, validateServerId } from "./preflight";
import { requireResource, toOperations } from "./writer";

type Spec = StandaloneNicSpec;
type Config = ResourceConfig<Spec>;

const FIXED_IPS = "ips";

/** The state has the id of each managed rule, so a renamed one stays managed. */
function findNic(server: CloudServer | undefined, id: string, { tag, outputs }: Config): ObservedNic | undefined {
  const nic = server?.nics.find((candidate) => candidate.id === id);
  if (!server || !nic) return undefined;
  const ruleNames = (outputs.ruleNames ?? {}) as Record<string, string>;
  const rules = nic.rules.map((rule) => ({ ...rule, programName: ruleNames[rule.id] ?? stripTag(rule.name, tag) }));
  return { ...nic, rules, serverId: server.id };
}

/** Without hot-plug, IONOS reboots the guest itself when a NIC is added or removed. */
export class NicAdapter implements Adapter<Spec> {
  readonly type = "Nic";

  constructor(private readonly command: CommandContext) {}

  validate(spec: KnownSpec<Spec>): ValidationError[] {
    return [...validateNic(spec as Spec, ""), ...findDuplicates(spec.ips ?? [], String, (i) => `ips[${i}]`)];
  }

  listManaged({ securityGroupIds, ips }: Spec): string[] {
    return [...formatManaged("group", securityGroupIds), ...(ips ? [FIXED_IPS] : [])];
  }

  async preflight(
    config: ResourceConfig<KnownSpec<Spec>>,
    { isNew, previous }: PreflightContext<Spec>,
  ): Promise<PlanResult> {
    const { datacenterId, serverId, lan: reference, dhcpv6, ips, securityGroupIds } = config.spec;
    if (!datacenterId) return {};
    const datacenter = this.command.getDatacenter(config);
    const location = await datacenter.getLocation();
    if (!location) return { errors: validateDatacenterId(datacenterId, location) };
    const server = serverId ? await datacenter.getServer(serverId) : undefined;
    const errors = validateServerId(serverId, server);
    const groupCount = new Set(securityGroupIds).size;
    if (groupCount > new Set(previous?.spec.securityGroupIds).size)
      errors.push(...validateGroupCount(groupCount, await readCapacity(datacenter, false), "securityGroupIds"));
    const plan = isNew && server?.running ? [formatNicAddition(server)] : [];
    if (reference === undefined) return { errors, plan };
    const lans = await datacenter.listLans();
    const [lan] = findLans(reference, lans);
    errors.push(...validateLanReference(reference, lans, "lan"));
    const blocks = lan?.public && ips ? await datacenter.listIpBlocks() : [];
    return {
      errors: [...errors, ...(lan ? validateNicOnLan({ lan: reference, dhcpv6, ips }, lan, blocks, "") : [])],
      plan,
    };
  }

  async diff(id: string, config: Config, previous: Config): Promise<PlanResult> {
    const { serverId } = config.spec;
    const server = await this.command.getDatacenter(config).getServer(serverId);
    const nic = findNic(server, id, config);
    if (!nic)
      return {
        replace: true,
        plan: [serverId === previous.spec.serverId ? RECREATE_MISSING : "recreate it on another server"],
      };
    const mac = config.spec.mac?.toLowerCase() ?? nic.mac;
    if (nic.mac && nic.mac !== mac)
      return {
        replace: true,
        plan: [`delete and recreate it (MAC ${formatTransition(nic.mac, mac)})`, "interrupts its connections"],
      };
    const plan = formatPlan(await this.planOperations(id, config), { isRunning: server?.running });
    const hasNewIps = nic.ips.length > 0 && !isDeepStrictEqual(nic.ips, previous.outputs.ips);
    return { plan: plan.length === 0 && hasNewIps ? UPDATE_ADDRESS_OUTPUTS : plan };
  }

  create(config: Config, saveId: (id: string) => void): Promise<string> {
    return this.command.runWithWriter(config, config.spec.serverId, async (writer) => {
      const id = await writer.findOrCreate(
        async () => (await this.readServer(config)).nics.find(({ name }) => extractTag(name) === config.tag)?.id,
        {
          write: nicHandler.buildCreateRequest(await this.buildDesiredNic(config, await this.readServer(config))),
          isVisible: async (id) => findNic(await this.readServer(config), id, config),
        },
      );
      saveId(id);
      await writer.performSteps(async () => [await this.planOperations(id, config)]);
      return id;
    });
  }

  update(id: string, config: Config): Promise<void> {
    return this.command.runWithWriter(config, config.spec.serverId, (writer) =>
      writer.performSteps(async () => [await this.planOperations(id, config)]),
    );
  }

  async observe(id: string, config: Config): Promise<Outputs | undefined> {
    const nic = findNic(await this.command.getDatacenter(config).getServer(config.spec.serverId), id, config);
    const ruleNames = Object.fromEntries(nic?.rules.map((rule) => [rule.id, rule.programName]) ?? []);
    return nic && { ...nicHandler.observe(nic), ruleNames };
  }

  delete(id: string, config: Config): Promise<void> {
    const { serverId } = config.spec;
    return this.command.runWithWriter(config, serverId, async (writer) => {
      const { nics = [] } = (await writer.datacenter.getServer(serverId)) ?? {};
      const managedNics = nics.filter((nic) => nic.id === id || extractTag(nic.name) === config.tag);
      await writer.performDeletes(managedNics.map((nic) => nicHandler.planDelete({ ...nic, serverId })));
    });
  }

  private async readServer(config: Config): Promise<CloudServer> {
    return requireResource(
      config,
      "its server",
      await this.command.getDatacenter(config).getServer(config.spec.serverId),
    );
  }

  private async buildDesiredNic(
    config: Config,
    server: CloudServer,
    nic?: ObservedNic,
  ): Promise<DesiredNic & { serverId: string }> {
    const { spec, tag, managed, subject } = config;
    const lans = await this.command.getDatacenter(config).listLans();
    const [lan] = findLans(spec.lan, lans);
    if (!lan) throw new Failure(`${subject}: ${formatValidationErrors(validateLanReference(spec.lan, lans, "lan"))}`);
    // The groups of a server that this command does not manage never turn on the firewall of an existing NIC.
    const observedGroupIds = nic?.firewallActive === false ? [] : server.securityGroupIds;
    const serverSpec = this.command.servers.get(server.id);
    return {
      ...spec,
      ...resolveFirewall(spec, serverSpec ? serverSpec.securityGroupIds : observedGroupIds),
      tag,
      lan: lan.id,
      dhcpv6: lan.ipv6CidrBlock ? spec.dhcpv6 : undefined,
      // An empty list releases the addresses that an earlier program fixed.
      ips: spec.ips ?? (managed.includes(FIXED_IPS) ? [] : undefined),
      floatingIps: lans
        .flatMap(({ ipFailover }) => ipFailover.map(({ ip }) => ip))
        .filter((ip) => !spec.ips?.includes(ip)),
      managed: getManagedEntries(config),
    };
  }

  private async planOperations(id: string, config: Config): Promise<ServerOperation[]> {
    const server = await this.readServer(config);
    const nic = requireResource(config, "the NIC", findNic(server, id, config));
    // IONOS may list a NIC late, so the command after a kill can have created a second one.
    const removals = server.nics
      .filter((other) => other.id !== id && extractTag(other.name) === config.tag)
      .map((other) =>
        planNicRemoval(other.name, { ...other, serverId: server.id }, getBootVolume(server)?.nicHotUnplug),
      );
    return toOperations([...removals, ...nicHandler.diff(await this.buildDesiredNic(config, server, nic), nic)]);
  }
}
