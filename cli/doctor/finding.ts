export type CheckName = "credentials" | "stack" | "permissions" | "quota" | "images" | "role" | "health" | "plan";

/** Only an error would stop a run. "unverified" means that a read cannot tell. */
export type Severity = "warning" | "error" | "unverified";

export type Finding = { check: CheckName; set?: string; message: string } & (
  | { status: "ok"; fix?: undefined }
  | { status: Severity; fix: string }
);

export function createOkFinding(check: CheckName, message: string): Finding {
  return { check, status: "ok", message };
}

export function createFinding(check: CheckName, status: Severity, message: string, fix: string): Finding {
  return { check, status, message, fix };
}
