// npm only warns about `engines`, and an older Node would fail at some built-in in the middle of a rollout.
const MIN_MAJOR_VERSION = 26;

if (Number.parseInt(process.versions.node, 10) < MIN_MAJOR_VERSION) {
  throw new Error(
    `pulumi-ionos-serverset needs Node ${MIN_MAJOR_VERSION} or later, and this is Node ${process.versions.node}. Upgrade Node.`,
  );
}
