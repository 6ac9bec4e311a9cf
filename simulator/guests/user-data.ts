import { gunzipSync } from "node:zlib";

export interface UserData {
  /** The raw bytes that the guest receives. */
  userData: Buffer;
  /** `userData` as text, with gzip and base64 MIME parts decoded. */
  userDataText: string;
  /** The last `hostname:` that the user data sets. */
  hostname?: string;
}

const base64Part = /(^content-transfer-encoding: *base64\r?\n(?:.+\r?\n)*\r?\n)([A-Za-z0-9+/=\r\n]+)/gim;
const hostnameLine = /(?:^|^\{.*?")hostname"?: *["']?([\w.-]+)/gm;

export function readUserData(base64: string = ""): UserData {
  const userData = Buffer.from(base64, "base64");
  const userDataText = decodeUserData(userData);
  return { userData, userDataText, hostname: [...userDataText.matchAll(hostnameLine)].at(-1)?.[1] };
}

function decodeUserData(bytes: Buffer): string {
  return gunzipIfCompressed(bytes)
    .toString()
    .replace(
      base64Part,
      (_match, headers: string, body: string) => `${headers}${decodeUserData(Buffer.from(body, "base64"))}\n`,
    );
}

/** Like cloud-init, returns invalid gzip data unchanged. */
function gunzipIfCompressed(bytes: Buffer): Buffer {
  if (bytes[0] !== 0x1f) return bytes;
  try {
    return gunzipSync(bytes);
  } catch {
    return bytes;
  }
}
