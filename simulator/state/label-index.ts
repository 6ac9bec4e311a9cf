import { laggingListSeconds } from "../unknowns";
import type { Cloud } from "./cloud";
import type { Resource } from "./model";

/** Copies the labels of `owner` to `cloud.labelIndex`, which `GET /labels` reads if `labelList` is "lagging". */
export function indexLabels(cloud: Cloud, owner: Resource): void {
  const labels = new Map(owner.isDeleted ? [] : owner.labels);
  const delaySeconds = cloud.settings.unknowns.labelList === "lagging" ? laggingListSeconds : 0;
  cloud.clock.runNowOrAfter(delaySeconds, () => cloud.labelIndex.set(owner, labels));
}
