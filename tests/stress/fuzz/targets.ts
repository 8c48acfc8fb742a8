import { AUTH_TARGETS } from "./auth_targets.ts";
import { CALL_TARGETS } from "./call_targets.ts";
import { FILE_TARGETS } from "./file_targets.ts";
import { JOB_TARGETS } from "./job_targets.ts";
import { SPARK_TARGETS } from "./spark_targets.ts";
import type { Target } from "./target.ts";
import { TEXT_TARGETS } from "./text_targets.ts";

export const TARGETS: Record<string, Target> = {
  ...SPARK_TARGETS,
  ...CALL_TARGETS,
  ...JOB_TARGETS,
  ...AUTH_TARGETS,
  ...TEXT_TARGETS,
  ...FILE_TARGETS,
};
