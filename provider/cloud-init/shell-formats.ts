// A line-based heuristic, not a shell parser: any command that may be conditional counts as guarded.

const COMMAND_PREFIX = /^(?:\s|sudo\s|(?:\S*\/)?(?:ba)?sh\s+-\w*c\s+["']?|cloud-init-per\s+\w+\s+\S+\s|\/\S*bin\/)*/;
const FORMAT_COMMAND = /^(?:mkfs(?:\.\w+)?|mke2fs|wipefs(?=.*\s(?:-[a-z]*a|--all)))\s/;
const BLOCK_DEVICE = /\s["']?\/dev\/(?:[sv]d[a-z]|xvd|nvme|md|disk\/|mapper\/)/;
const DRY_RUN = /\s(?:-n|--no-act)\s+["']?(?:-|\/dev\/)/;
/** These refuse to overwrite a filesystem unless they are forced. */
const NEEDS_FORCE = /^mkfs(?:\.|\s+-t\s*)(?:xfs|btrfs|f2fs)\b(?!.*\s(?:-[a-z]*f|--force))/;
const FILESYSTEM_PROBE = /\b(?:blkid|lsblk|findfs|findmnt|mount|mountpoint|file|\w*fsck|\w+e2fs|by-label|by-uuid)\b/;
const BLOCK_START = /(?:^|[;&|]|\b(?:then|else|do))\s{0,80}(?:if|case)\s|(?:^|[\s)])\{(?=\s|$)|\($/g;
const BLOCK_END = /(?:^|;)\s{0,80}(?:fi\b|esac\b|\})|^\s*\)/g;

/** The indexes of the `lines` that always run `mkfs` or `wipefs` on a block device. */
export function findUnguardedFormatLines(lines: readonly string[]): number[] {
  const indexes: number[] = [];
  let blockDepth = 0;
  let hasProbed = false;
  let continuesCondition = false;
  for (const [index, source] of lines.entries()) {
    const line = source.replace(/(^|\s)#.*/, "");
    const blockStartCount = line.match(BLOCK_START)?.length ?? 0;
    const commands = line.split(/;|&&|\|/);
    const position = commands.findIndex(isDestructiveCommand);
    const before = position < 0 ? commands : commands.slice(0, position);
    // An empty command is the middle of "||".
    const isConditional =
      before.some((command) => command === "" || FILESYSTEM_PROBE.test(command)) ||
      (hasProbed && /^\s*(?:\[|test\s)/.test(line));
    if (position >= 0 && blockDepth + blockStartCount === 0 && !isConditional && !continuesCondition) {
      indexes.push(index);
    }
    hasProbed ||= FILESYSTEM_PROBE.test(line);
    if (hasProbed && /\b(?:exit|continue)\b(?!\s+[1-9])/.test(line)) break;
    continuesCondition = (isConditional || continuesCondition) && /(?:\\|\|\||&&)$/.test(line.trimEnd());
    blockDepth = Math.max(0, blockDepth + blockStartCount - (line.match(BLOCK_END)?.length ?? 0));
  }
  return indexes;
}

function isDestructiveCommand(source: string): boolean {
  const command = source.replace(COMMAND_PREFIX, "");
  return (
    FORMAT_COMMAND.test(command) && BLOCK_DEVICE.test(command) && !NEEDS_FORCE.test(command) && !DRY_RUN.test(command)
  );
}
