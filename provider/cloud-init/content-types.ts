export const CLOUD_CONFIG = "text/cloud-config";
export const ARCHIVE = "text/cloud-config-archive";
export const JSON_PATCH = "text/cloud-config-jsonp";
export const JINJA = "text/jinja2";
export const SCRIPT = "text/x-shellscript";
export const BOOTHOOK = "text/cloud-boothook";
export const INCLUDE = "text/x-include-url";
export const INCLUDE_ONCE = "text/x-include-once-url";
export const PLAIN = "text/plain";

/** One document of user data, with the MIME type by which cloud-init will handle it. */
export interface Part {
  readonly type: string;
  readonly text: string;
}

// Each marker precedes the markers that are its prefixes.
const MARKERS: readonly (readonly [RegExp, string])[] = [
  [/^\s*#cloud-config-archive/i, ARCHIVE],
  [/^\s*#cloud-config-jsonp/i, JSON_PATCH],
  [/^\s*#cloud-config/i, CLOUD_CONFIG],
  [/^\s*#cloud-boothook/i, BOOTHOOK],
  [/^\s*#include-once/i, INCLUDE_ONCE],
  [/^\s*#include/i, INCLUDE],
  [/^\s*#part-handler/i, "text/part-handler"],
  [/^\s*## template: jinja/i, JINJA],
  [/^\s*#!/, SCRIPT],
];

/** The type that cloud-init gives a text by its first line. */
export function getTypeByMarker(text: string): string | undefined {
  return MARKERS.find(([marker]) => marker.test(text))?.[1];
}

/** The line of a marker that cloud-init would miss, because comments, "---" or a Markdown fence precede it. */
export function findMisplacedMarkerLine(text: string): number | undefined {
  const lines = text.split("\n");
  const index = lines.findIndex((line) => getTypeByMarker(line) || !/^\s*(#|---|```|$)/.test(line));
  return index > 0 && getTypeByMarker(lines[index] ?? "") ? index + 1 : undefined;
}

export function isMime(text: string): boolean {
  const [head = ""] = text.split("\n\n", 1);
  return /^(From |[\w-]+:)/.test(head) && /^(mime-version|content-type):/im.test(head);
}

/** Names the first-boot agent that the text is for, if that agent would not understand a MIME wrapper. */
export function detectOtherAgent(text: string): string | undefined {
  if (text.startsWith("{") && /"ignition"\s*:/.test(text)) return "Ignition";
  if (/^version: *"?v1alpha1/m.test(text) && /^machine:/m.test(text)) return "Talos";
  if (/^(#ps1|rem cmd|<powershell>|<script>)/i.test(text)) return "a Windows agent";
  return undefined;
}
