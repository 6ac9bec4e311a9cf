import { errorIf } from "./machine-rules";
import type { SetSpec } from "./resolved";
import type { ValidationError } from "./validate";

/** A volume there would hide the operating system, the logins, or the state of cloud-init. */
const SYSTEM_PATH =
  /^(\/|\/(root|tmp|usr|var|var\/lib)|\/((usr\/)?(s?bin|lib(32|64|exec)?)|boot|dev|etc|proc|run|sys|var\/(run|lock|lib\/cloud))(\/.*)?)$/;

/** Paths that differ only in their slashes name one directory. */
export function normalizeMountPath(path: string): string {
  return `/${path.split("/").filter(Boolean).join("/")}`;
}

function describePathError(path: string): string | undefined {
  const quoted = JSON.stringify(path);
  if (!path.startsWith("/"))
    return `${quoted} is not an absolute path. Start it with "/", as in "/var/lib/postgresql".`;
  if (/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]|\s$/u.test(path))
    return `${quoted} has a control character or trailing white space. Remove it.`;
  if (/\/\.\.?(\/|$)/.test(path)) return `${quoted} has a "." or ".." component. Write the resolved path.`;
  if (Buffer.byteLength(path) > 255) return "is longer than 255 bytes. Choose a shorter path.";
  if (SYSTEM_PATH.test(normalizeMountPath(path)))
    return `a volume at ${quoted} would hide files of the operating system. Use a directory such as "/data" or "/var/lib/postgresql".`;
  return undefined;
}

export function validateMountSettings({ dataVolumes }: SetSpec): ValidationError[] {
  return dataVolumes.flatMap(({ mount, snapshot }, i) => {
    if (!mount) return [];
    const pathError = describePathError(mount.path);
    const samePath = dataVolumes
      .slice(0, i)
      .find((other) => other.mount && normalizeMountPath(other.mount.path) === normalizeMountPath(mount.path));
    const sameSnapshot = dataVolumes.find((other, j) => j !== i && snapshot && other.snapshot === snapshot);
    return [
      ...errorIf(pathError, `dataVolumes[${i}].mount.path`, String(pathError)),
      ...errorIf(
        samePath,
        `dataVolumes[${i}].mount.path`,
        `the data volume ${samePath?.name} is mounted there. Choose another path.`,
      ),
      ...errorIf(
        sameSnapshot,
        `dataVolumes[${i}].mount`,
        `the data volume ${sameSnapshot?.name} has the same snapshot, and so the same filesystem UUID, by which the guest finds a volume. Use the snapshot once.`,
      ),
    ];
  });
}
