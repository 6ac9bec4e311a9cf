// The component stores all user data as a secret, so it tells Plan by digests which texts the program gave in clear.
import { hash } from "node:crypto";

export function computeUserDataDigest(userData: string): string {
  return hash("sha256", userData, "base64url");
}
