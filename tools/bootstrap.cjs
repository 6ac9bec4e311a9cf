// Takes a fresh clone to a built package. Plain JavaScript, because nothing is installed yet.
const { spawnSync } = require("node:child_process");
const { existsSync, readFileSync } = require("node:fs");
const { join } = require("node:path");

const root = join(__dirname, "..");

function readLockedPackages(lockFile) {
  const path = join(root, lockFile);
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).packages : {};
}

function areDependenciesCurrent() {
  const installed = readLockedPackages("node_modules/.package-lock.json");
  return Object.entries(readLockedPackages("package-lock.json")).every(
    ([path, locked]) => path === "" || locked.optional || installed[path]?.version === locked.version,
  );
}

function runStep(title, command) {
  console.error(`${title}...`);
  if (spawnSync(command, { cwd: root, shell: true, stdio: "inherit" }).status !== 0) process.exit(1);
}

if (!areDependenciesCurrent()) {
  runStep("Installing the npm packages", "npm ci --include=dev --ignore-scripts --no-audit --no-fund");
}
runStep("Building the package", "npm run --silent build");
