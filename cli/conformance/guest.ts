// Observes a guest from outside, through an HTTP server that its user data starts.
import type { Runtime } from "../../provider/runtime";
import { NotRun } from "./errors";
import type { ExperimentClient } from "./experiment-client";
import type { Resource } from "./sandbox";

export const GUEST_PORT = 8080;
export const GUEST_RULE = { name: "probe", protocol: "TCP", portRangeStart: GUEST_PORT, portRangeEnd: GUEST_PORT };

const PROBE_TIMEOUT_SECONDS = 1;
/** Fewer consecutive failures may be packet loss. */
const OUTAGE_FAILURE_COUNT = 3;
const UNREACHABLE_REASON = `the guest's port ${GUEST_PORT} cannot be reached from this machine`;

/** At every boot, serves a directory that has only the empty file `marker`. */
export function buildUserData(marker: string): string {
  const serve = `python3 -m http.server ${GUEST_PORT} --directory /run/conformance`;
  return [
    "#cloud-config",
    "ssh_pwauth: false",
    "bootcmd:",
    "  - mkdir -p /run/conformance",
    `  - touch /run/conformance/${marker}`,
    `  - systemd-run --no-block --uid=nobody ${serve}`,
    "",
  ].join("\n");
}

export class Guest {
  private readonly createdAtMs = Date.now();
  private address = "";
  private firstContact?: Promise<boolean>;
  private controlReboot?: Promise<boolean>;

  constructor(
    private readonly runtime: Runtime,
    private readonly client: ExperimentClient,
    readonly serverId: string,
  ) {}

  getNic(name: "public" | "private"): Promise<Resource> {
    return this.client.waitForState(`the ${name} NIC is listed`, async () =>
      (await this.client.listResources(`/servers/${this.serverId}/nics`)).find((nic) => nic.properties.name === name),
    );
  }

  /** The guest has been booting since its create, so a later first call waits for a few probes only. */
  isReachable(): Promise<boolean> {
    const remainingBootMs = this.createdAtMs + this.client.effectTimeoutMs - Date.now();
    this.firstContact ??= this.waitForPort(Math.max(remainingBootMs, 4 * this.client.intervalMs));
    return this.firstContact;
  }

  /** Waits for a guest that may be rebooting. */
  async assertReachable(): Promise<void> {
    if (!(await this.isReachable())) throw new NotRun(UNREACHABLE_REASON);
    if (!(await this.waitForPort(this.client.effectTimeoutMs)))
      throw new NotRun("the guest has not answered since an earlier experiment");
  }

  /** Whether the guest stops answering during `operation`, or soon after it. */
  async detectOutage(operation: () => Promise<unknown>): Promise<boolean> {
    let failureCount = 0;
    let hasEnded = false;
    const isDown = async (): Promise<boolean> => {
      failureCount = (await this.probePort()) ? 0 : failureCount + 1;
      return failureCount >= OUTAGE_FAILURE_COUNT;
    };
    const runOperation = operation().finally(() => {
      hasEnded = true;
    });
    const watchPort = this.client.waitUntil(async () => hasEnded || isDown(), { timeoutMs: Infinity });
    await Promise.all([runOperation, watchPort]);
    if (failureCount >= OUTAGE_FAILURE_COUNT) return true;
    return Boolean(await this.client.waitUntil(isDown, { timeoutMs: this.client.effectTimeoutMs / 4 }));
  }

  /** Returns why a reboot would go unnoticed. The first call reboots the guest, as a control. */
  async getRebootDetectionProblem(): Promise<string | undefined> {
    if (!(await this.isReachable())) return UNREACHABLE_REASON;
    this.controlReboot ??= this.assertReachable().then(() =>
      this.detectOutage(() => this.client.performWrite({ kind: "reboot", serverId: this.serverId }, "reboot")),
    );
    return (await this.controlReboot) ? undefined : "a reboot is too short for the probes to detect";
  }

  /** Whether the guest ran `buildUserData(marker)`. */
  async hasMarker(marker: string): Promise<boolean> {
    const requestFile = (name: string): Promise<string | undefined> =>
      this.runtime.callGuest({
        address: this.address,
        timeoutSeconds: 5 * PROBE_TIMEOUT_SECONDS,
        http: { scheme: "http", port: GUEST_PORT, path: `/${name}`, insecure: false },
      });
    const [absentError, markerError] = [await requestFile("absent"), await requestFile(marker)];
    if (absentError !== "status 404" || (markerError && markerError !== absentError))
      throw new NotRun("the guest does not run the HTTP server of its user data");
    return markerError === undefined;
  }

  private async waitForPort(timeoutMs: number): Promise<boolean> {
    // A stop releases the public address.
    const [address] = (await this.getNic("public")).properties.ips as string[];
    if (!address) return false;
    this.address = address;
    return Boolean(await this.client.waitUntil(() => this.probePort(), { timeoutMs }));
  }

  private async probePort(): Promise<boolean> {
    const call = { address: this.address, timeoutSeconds: PROBE_TIMEOUT_SECONDS, tcp: { port: GUEST_PORT } };
    return (await this.runtime.callGuest(call)) === undefined;
  }
}
