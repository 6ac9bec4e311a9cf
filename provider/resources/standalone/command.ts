import { Mutex } from "async-mutex";
import type { StandaloneServerSpec, StandaloneSpec } from "../../../spec/standalone";
import { DatacenterClient } from "../../clients/ionos/datacenter";
import type { Runtime } from "../../runtime";
import { LABELS } from "../../state/tags";
import type { ResourceConfig } from "./adapter";
import { ResourceWriter } from "./writer";

export type DatacenterConfig = ResourceConfig<StandaloneSpec & { datacenterId: string }>;

/** What the standalone resources of one `pulumi` command share. */
export class CommandContext {
  /** By server id: the program's `Server`, unless it is being replaced. */
  readonly servers = new Map<string, StandaloneServerSpec>();
  /** By server id: the program's `BootVolume` that names it. */
  readonly bootVolumes = new Map<string, Pick<ResourceConfig, "tag" | "subject">>();
  private readonly mutexes = new Map<string, Mutex>();

  constructor(readonly runtime: Runtime) {}

  getDatacenter(config: ResourceConfig<StandaloneSpec & { datacenterId?: string }>, id?: string): DatacenterClient {
    const { spec, subject, useCache } = config;
    return new DatacenterClient(this.runtime.ionos, id ?? spec.datacenterId ?? "", subject, spec.timeouts, useCache);
  }

  /**
   * The writer token is a label of the server, or of the datacenter if there is no such server. The resources of one
   * server share it, so they write one after the other.
   */
  runWithWriter<T>(
    config: DatacenterConfig,
    serverId: string | undefined,
    operation: (writer: ResourceWriter) => Promise<T>,
  ): Promise<T> {
    const datacenter = this.getDatacenter(config);
    const mutex = this.mutexes.getOrInsertComputed(serverId ?? config.tag, () => new Mutex());
    return mutex.runExclusive(async () => {
      const label =
        serverId && (await datacenter.getServer(serverId))
          ? { on: "server" as const, id: serverId, key: LABELS.writer }
          : { on: "datacenter" as const, id: datacenter.id, key: LABELS.writer + config.tag };
      return new ResourceWriter(datacenter, config, label, this.runtime.log).run(operation);
    });
  }
}
