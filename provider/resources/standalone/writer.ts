import type { DatacenterClient } from "../../clients/ionos/datacenter";
import { awaitAll, Failure } from "../../errors";
import { GuardedWriter } from "../../execution/guarded-writer";
import { Superseded, type TokenLabel, WriterLock } from "../../execution/writer-lock";
import type { Change } from "../../model/change";
import { isCube } from "../../model/cloud";
import type { ServerOperation } from "../../model/operation";
import type { Write } from "../../model/writes";
import { formatCount } from "../../report/format";
import { formatOperations } from "../../report/standalone";
import { getShortId } from "../../state/tags";
import { getOwnerId } from "../../state/writer-token";
import { waitUntil } from "../../wait";
import type { ResourceConfig } from "./adapter";

/** Resources of several stacks may change one server, so any of them may take over its token. */
const OWNER_ID = getOwnerId("standalone");
const LIST_LAG_WAIT = { timeoutMs: 30_000, intervalMs: 3000 };

export function toOperations(changes: readonly Change[], serverId = ""): ServerOperation[] {
  return changes.map((change) => ({ kind: "applyChange", serverId, change }));
}

export function requireResource<T>({ subject }: ResourceConfig, description: string, resource: T | undefined): T {
  if (resource) return resource;
  throw new Failure(`${subject}: ${description} was deleted during this command. Run \`pulumi up\` again.`);
}

/** The writes of one `create`, `update` or `delete`. The token is written only if there are any. */
export class ResourceWriter {
  /** A server with more than one of these attached is not started. */
  bootVolumeIds: readonly string[] = [];
  private readonly writer: GuardedWriter;
  private hasToken = false;

  constructor(
    readonly datacenter: DatacenterClient,
    private readonly config: ResourceConfig,
    private readonly label: TokenLabel,
    private readonly log: (line: string) => void,
  ) {
    const lock = new WriterLock(datacenter, label, config.subject, OWNER_ID);
    this.writer = new GuardedWriter(datacenter, lock, {
      isBootVolume: ({ id }) => this.bootVolumeIds.includes(id),
      isCube: async (id) => isCube(await datacenter.getServer(id)),
      log,
    });
  }

  async run<T>(operation: (writer: this) => Promise<T>): Promise<T> {
    await this.waitForRequests();
    try {
      return await operation(this);
    } finally {
      // The token has been deleted with its server, or belongs to the command that took over.
      const logError = (error: Error): unknown => error instanceof Superseded || this.log(error.message);
      if (this.hasToken) await this.writer.lock.deleteToken().catch(logError);
    }
  }

  async acquireToken(): Promise<void> {
    if (this.hasToken) return;
    const previous = await this.writer.lock.acquire();
    this.hasToken = true;
    // The URL of a request on a volume names neither its tag nor its server.
    if (previous) await this.waitForRequests([`${this.datacenter.id}/volumes/`]);
  }

  /** Returns the id from `find`, or else that of a new resource once `isVisible` holds for it. */
  async findOrCreate(
    find: (wasInterrupted: boolean) => Promise<string | undefined>,
    create: { write: Write; mayChangeZone?: boolean; isVisible(id: string): Promise<unknown> },
  ): Promise<string> {
    const { subject, spec } = this.config;
    const { on, id: labelledId, key } = this.label;
    const wasInterrupted = (await this.datacenter.getLabel(on, labelledId, key)) !== undefined;
    if (wasInterrupted) await this.acquireToken();
    // The lists may not show yet what an interrupted command created.
    const findAfterRequests = (): Promise<string | undefined> => this.waitForRequests().then(() => find(true));
    let id = await (wasInterrupted ? waitUntil(findAfterRequests, LIST_LAG_WAIT) : find(false));
    if (id) return id;

    await this.acquireToken();
    this.log(`${subject}: create`);
    const accepted = await this.writer.submitCreate(
      create.write,
      `${subject}: create`,
      Boolean(create.mayChangeZone),
      (request) => {
        id = request.id;
      },
    );
    await accepted.finished;
    const { apiSeconds } = spec.timeouts;
    if (await waitUntil(() => create.isVisible(String(id)), { timeoutMs: apiSeconds * 1000, intervalMs: 1000 }))
      return String(id);
    throw new Failure(`${subject}: ${id} was created but is not listed after ${apiSeconds} s (timeouts.apiSeconds).`);
  }

  /** Runs the steps in order, each as `planSteps` returns it after the writes of the step before. */
  async performSteps(planSteps: () => Promise<ServerOperation[][]>): Promise<void> {
    if (!this.hasToken && (await planSteps()).flat().length === 0) return;
    await this.acquireToken();
    let steps = await planSteps();
    for (let index = 0; index < steps.length; index++) {
      const operations = steps[index] ?? [];
      for (const operation of operations) {
        for (const text of formatOperations([operation])) this.log(`${this.config.subject}: ${text}`);
        await this.writer.performOperation(operation, this.config.subject);
      }
      if (operations.length > 0 && index < steps.length - 1) steps = await planSteps();
    }
  }

  async performDeletes(writes: Write[]): Promise<void> {
    if (writes.length > 0) await this.acquireToken();
    await this.writer.performBatches([writes], `${this.config.subject}: delete`);
  }

  /** Waits for the unfinished requests that concern the resource or its server, such as a killed command's. */
  private async waitForRequests(extraPatterns: readonly string[] = []): Promise<void> {
    const { subject, tag, spec } = this.config;
    const serverId = this.label.on === "server" ? this.label.id : undefined;
    // The name of an uncommitted boot volume contains the start of its server's id.
    const patterns = [tag, ...extraPatterns, ...(serverId ? [getShortId(serverId)] : [])];
    const requests = (await this.datacenter.listPendingRequests()).filter(({ url, body }) =>
      patterns.some((pattern) => (url + body).includes(pattern)),
    );
    if (requests.length > 0)
      this.log(`${subject}: waiting for ${formatCount(requests.length, "unfinished IONOS request")}`);
    await awaitAll(requests.map((request) => this.datacenter.waitForRequest(request, this.log)));
    // IONOS may not list the requests.
    const isIdle = async (): Promise<boolean> => !serverId || !(await this.datacenter.getServer(serverId))?.busy;
    if (await waitUntil(isIdle, { timeoutMs: spec.timeouts.updateSeconds * 1000, intervalMs: 2000 })) return;
    throw new Failure(
      `${subject}: server ${serverId} is BUSY after ${spec.timeouts.updateSeconds} s (timeouts.updateSeconds).`,
    );
  }
}
