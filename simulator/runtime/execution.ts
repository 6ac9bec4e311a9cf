import { hasListLag } from "../api/context";
import { ApiError } from "../api/errors";
import type { Cloud } from "../state/cloud";
import { deleteResource } from "../state/deletion";
import type { Resource } from "../state/model";
import { bootServer, shutDownGuest } from "../state/power";
import { recordVolumeSource } from "../state/snapshots";
import { type Disruption, getLockedResources, type Job } from "./job";

/** Applies one job to the cloud state. */
export class Execution {
  private disruption?: Disruption;

  constructor(
    private readonly cloud: Cloud,
    private readonly job: Job,
  ) {}

  checkPreconditions(): void {
    if (this.job.target.isDeleted || this.job.datacenter?.isDeleted) throw ApiError.createNotFound();
    this.job.check?.();
  }

  /** Shuts the guest down if the job requires it, and returns the job's duration in seconds. */
  beginJob(): number {
    const seconds = this.getPlannedSeconds();
    this.job.onStart?.();
    this.disruption = this.job.getDisruption?.();
    if (!this.disruption) return seconds;
    const { server, cause, removesBootDevice: lasting } = this.disruption;
    shutDownGuest(this.cloud, server, cause);
    const needsReboot = server.vmState === "RUNNING" && cause !== "stop" && cause !== "delete" && !lasting;
    return needsReboot ? Math.max(seconds, this.cloud.settings.durations.reboot) : seconds;
  }

  getPlannedSeconds(): number {
    return typeof this.job.seconds === "number" ? this.job.seconds : this.job.seconds();
  }

  commitJob(): void {
    for (const resource of this.job.creates ?? []) this.finishCreate(resource);
    this.job.apply?.();
    for (const resource of getLockedResources(this.job)) this.cloud.markModified(resource);
    this.restartServer();
  }

  failJob(): void {
    if (this.job.onFailure) this.job.onFailure();
    else this.discardCreated();
    this.restartServer();
  }

  discardCreated(): void {
    for (const resource of this.job.creates ?? []) deleteResource(this.cloud, resource);
  }

  private finishCreate(resource: Resource): void {
    resource.pending = false;
    if (resource.type === "volume") recordVolumeSource(this.cloud, resource);
    // An out-of-band create has no request, and no lag.
    if (resource.requestQueue.length === 0 || !hasListLag(this.cloud, resource)) return;
    resource.isUnlisted = true;
    this.cloud.clock.runAfter(this.cloud.settings.unknowns.listLagSeconds, () => {
      resource.isUnlisted = false;
    });
  }

  private restartServer(): void {
    if (!this.disruption) return;
    this.disruption.server.interruptedBoot = undefined;
    bootServer(this.cloud, this.disruption.server);
  }
}
