// The lists that the sets of one command would otherwise each read for themselves.
import { LRUCache } from "lru-cache";
import type { Api } from "../clients/ionos/api";
import type { DatacenterClient } from "../clients/ionos/datacenter";

export type ListSource = Pick<
  DatacenterClient,
  "listPendingRequests" | "listServers" | "listVolumes" | "listLabels" | "listLans" | "listIpBlocks"
>;

/** The results of list reads, by name. All expire together, so that no list is older than the request queue. */
type Results = Map<string, Promise<unknown>>;

const MAX_AGE_MS = 10_000;
/** In a datacenter with more volumes, listing all servers costs more than one filtered list for each set. */
const MAX_VOLUME_COUNT = 200;

/** The key holds the datacenter id and the write count, so that any write of this process invalidates the lists. */
export function createListCache(): LRUCache<string, Results> {
  return new LRUCache({ max: 100, ttl: MAX_AGE_MS, ttlResolution: 0, perf: Date });
}

/** One observation's use of the cache. */
export class SharedLists {
  /** A list was read for an earlier observation, and so may be outdated. */
  hasReused = false;

  constructor(
    private readonly cache: LRUCache<string, Results>,
    private readonly api: Api,
  ) {}

  /** The first set reads servers and volumes with its own filter. From the second on, the unfiltered lists serve all. */
  createSource(datacenter: DatacenterClient): ListSource {
    const cacheKey = `${datacenter.id} ${this.api.writeCount}`;
    const results: Results = this.cache.get(cacheKey) ?? new Map();
    this.cache.set(cacheKey, results, { noUpdateTTL: true });
    const share = <T>(key: string, read: () => Promise<T>): Promise<T> => {
      this.hasReused ||= results.has(key);
      const readOrEvict = (): Promise<T> =>
        read().catch((error) => {
          results.delete(key);
          throw error;
        });
      return results.getOrInsertComputed(key, readOrEvict) as Promise<T>;
    };
    const listAllVolumes: ListSource["listVolumes"] = () => share("volumes", () => datacenter.listVolumes());
    const shouldFilter = (list: string, filter: string): boolean =>
      results.has(`${list} ${filter}`) || !results.keys().some((key) => key.startsWith(list));
    return {
      listPendingRequests: () => share("requests", () => datacenter.listPendingRequests()),
      // The inventory modifies these three.
      listLabels: async () => new Map(await share("labels", () => datacenter.listLabels())),
      listLans: async () => [...(await share("lans", () => datacenter.listLans()))],
      listIpBlocks: async () => [...(await share("ipBlocks", () => datacenter.listIpBlocks()))],
      listVolumes: async (filter = "") =>
        shouldFilter("volumes", filter)
          ? share(`volumes ${filter}`, () => datacenter.listVolumes(filter))
          : filterByName(await listAllVolumes(), filter),
      listServers: async (filter = "") =>
        shouldFilter("servers", filter) || (await listAllVolumes()).length > MAX_VOLUME_COUNT
          ? share(`servers ${filter}`, () => datacenter.listServers(filter || undefined))
          : filterByName(await share("servers", () => datacenter.listServers()), filter),
    };
  }
}

function filterByName<T extends { name: string }>(resources: readonly T[], substring: string): T[] {
  return resources.filter(({ name }) => name.includes(substring));
}
