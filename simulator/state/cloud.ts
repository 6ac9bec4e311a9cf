import { Guests } from "../guests/guests";
import { resolveSettings, type Settings, type SimulatorOptions } from "../options";
import { Clock } from "../runtime/clock";
import type { CloudRequest } from "../runtime/job";
import { Random } from "../runtime/random";
import { Recorder } from "../runtime/recorder";
import { Addresses } from "./addresses";
import type {
  Base,
  Cluster,
  Datacenter,
  Image,
  IpBlock,
  Resource,
  Server,
  Snapshot,
  TargetGroup,
  Template,
  Volume,
} from "./model";

/** The fields of `R` that `Base` does not define. */
type SpecificFields<R extends Resource> = Omit<R, keyof Base<string, unknown>> &
  Pick<R, "type" | "properties"> & { id?: string };

/** The state of one contract. */
export class Cloud {
  url = "http://127.0.0.1/cloudapi/v6";
  /** The default for clusters without their own kubeconfig. */
  kubeconfig?: string;
  readonly settings: Settings;
  contractNumber: number;
  readonly random: Random;
  readonly guests: Guests;
  readonly clock = new Clock();
  readonly record = new Recorder(this.clock);
  readonly addresses = new Addresses();
  readonly datacenters = new Map<string, Datacenter>();
  readonly ipBlocks = new Map<string, IpBlock>();
  readonly images = new Map<string, Image>();
  readonly snapshots = new Map<string, Snapshot>();
  readonly templates = new Map<string, Template>();
  readonly targetGroups = new Map<string, TargetGroup>();
  readonly clusters = new Map<string, Cluster>();
  readonly requests = new Map<string, CloudRequest>();
  /** Each resource's labels as a lagging `GET /labels` returns them. */
  readonly labelIndex = new Map<Resource, Map<string, string>>();
  /** The simulated times of SSD creates and deletes. */
  readonly ssdOperationTimes: number[] = [];
  /** Separate from `random`, so that reads never change later ids. */
  private readonly shuffler: Random;
  private serial = 0;

  constructor(options: SimulatorOptions) {
    this.settings = resolveSettings(options);
    this.contractNumber = options.contractNumber ?? 31_000_001;
    this.random = new Random(options.seed ?? 1);
    this.shuffler = new Random(~(options.seed ?? 1));
    this.clock.timeScale = options.timeScale ?? 0;
    this.guests = new Guests(this, options.guests ?? {});
  }

  /** Adds a pending resource to `collection`, whose URL path is `path`. */
  addResource<R extends Resource>(collection: Map<string, R>, path: string, fields: SpecificFields<R>): R {
    const id = fields.id ?? this.random.nextUuid();
    const now = Date.now();
    const baseFields = {
      id,
      path: `${path}/${id}`,
      labels: new Map(),
      createdAt: now,
      modifiedAt: now,
      revision: this.nextSerial(),
      requestQueue: [],
      pending: true,
      collection,
    };
    const resource = Object.assign(fields, baseFields) as unknown as R;
    collection.set(id, resource);
    return resource;
  }

  markModified(resource: Resource): void {
    resource.modifiedAt = Date.now();
    resource.revision = this.nextSerial();
  }

  nextSerial(): number {
    return ++this.serial;
  }

  shuffleIfEnabled<T>(items: Iterable<T>): T[] {
    return this.settings.shuffle ? this.shuffler.shuffleItems(items) : [...items];
  }

  listServers(): Server[] {
    return [...this.datacenters.values()].flatMap((datacenter) => [...datacenter.servers.values()]);
  }

  listVolumes(): Volume[] {
    return [...this.datacenters.values()].flatMap((datacenter) => [...datacenter.volumes.values()]);
  }
}
