import type { Job } from "../job";
import { commandJobs } from "./commands";
import { featureJobs } from "./features";
import { largeInputJobs, sizeJobs } from "./large-inputs";
import { overheadJobs } from "./overhead";
import { recoveryJobs } from "./recovery";
import { rolloutJobs } from "./rollouts";
import { standaloneJobs } from "./standalone";

export const jobs: Job[] = [
  ...rolloutJobs,
  ...recoveryJobs,
  ...featureJobs,
  ...standaloneJobs,
  ...overheadJobs,
  ...largeInputJobs,
  ...commandJobs,
  ...sizeJobs,
];
