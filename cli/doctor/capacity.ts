// What new volumes and servers need: quota and images.
import { ignoreStatus } from "../../provider/clients/ionos/errors";
import type { SetConfig } from "../../provider/model/config";
import type { SetObserver } from "../../provider/observation/observer";
import { findSuccessorImage } from "../../provider/planning/images";
import { listImageReferences } from "../../provider/planning/persisted-state";
import { computeGrowth, listQuotaWarnings } from "../../provider/planning/preflight/quota";
import type { SetPlan } from "../../provider/planning/set-plan";
import type { ValidationError } from "../../spec/validate";
import { createFinding, createOkFinding, type Finding } from "./finding";

const QUOTA_FIX = "Delete unused resources, or ask IONOS support to raise the limit.";

function withoutBootVolumes(plan: SetPlan): SetPlan {
  const replicas = plan.replicas.map((replica) => ({
    ...replica,
    deferral: undefined,
    diff: { ...replica.diff, bootVolume: undefined },
  }));
  return { ...plan, replicas };
}

export async function checkQuota({ snapshot, datacenter }: SetObserver, plan: SetPlan): Promise<Finding[]> {
  const limits = (await datacenter.getContract())?.limits;
  if (!limits) {
    const fix = "Compare the set's size with the Resource Overview in the Data Center Designer.";
    return [createFinding("quota", "unverified", "The user cannot read the contract's limits.", fix)];
  }
  const listShortages = (candidate: SetPlan): string[] => {
    const growth = computeGrowth(snapshot, candidate);
    return growth ? listQuotaWarnings(growth, limits) : [];
  };
  const shortages = listShortages(plan);
  if (shortages.length > 0) return shortages.map((message) => createFinding("quota", "error", message, QUOTA_FIX));
  // A rollout retains every previous boot volume until its end.
  const rolloutShortages = listShortages(withoutBootVolumes(plan));
  if (rolloutShortages.length === 0)
    return [createOkFinding("quota", "The quota covers the pending changes, and a new boot volume for every replica.")];
  return rolloutShortages.map((text) =>
    createFinding("quota", "warning", `If the image or the user data changes: ${text}`, QUOTA_FIX),
  );
}

/** `config` has the images as they are stored. An error in `planErrors` means that the next run needs one. */
export async function checkImages(
  { datacenter }: SetObserver,
  { spec, persisted }: SetConfig,
  planErrors: readonly ValidationError[],
): Promise<Finding[]> {
  const pinnedIds = Object.values(persisted.images).map(({ id }) => id);
  const images = await ignoreStatus(datacenter.listImages(pinnedIds), 403);
  if (!images) return [];
  return [...listImageReferences(spec)].flatMap(([reference, path]) => {
    const pinned = persisted.images[reference];
    if (!pinned) return [];
    const subject = `${path} "${reference}" (${pinned.name})`;
    if (images.some(({ id }) => id === pinned.id)) return createOkFinding("images", `${subject} exists.`);
    const successor = findSuccessorImage(reference, pinned, persisted.location, images);
    if (successor) {
      const fix = "To run the same image on every replica, give each a new rebuild value in replicaOverrides.";
      return createFinding("images", "warning", `${subject} was deleted. New volumes get ${successor.name}.`, fix);
    }
    const fix = `Set ${path} to an image or snapshot that exists.`;
    return planErrors.some((error) => error.path === path)
      ? createFinding("images", "error", `${subject} was deleted, and the next run creates a volume from it.`, fix)
      : createFinding(
          "images",
          "warning",
          `${subject} was deleted, so a scale-out or a rebuild would be refused.`,
          fix,
        );
  });
}
