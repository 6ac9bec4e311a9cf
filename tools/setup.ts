// Gets every program that the tests use, so that no test spends its time limit on a build.
import { getActionlint, getEtcd, getKubeApiserver, getPrometheus } from "./programs/packaged";
import { getKubernetesPlugin, getPulumi } from "./programs/pulumi";

// A missing program fails the tests that need it, and lets the others run.
for (const get of [getPulumi, getKubernetesPlugin, getEtcd, getKubeApiserver, getPrometheus, getActionlint]) {
  get().catch((error: Error): void => console.error(error.message));
}
