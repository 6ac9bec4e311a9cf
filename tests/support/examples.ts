import type { Program } from "./stack";

/** Runs examples/<name>/index.ts, reloaded for each command. It reads the stack's config, and its exports are the outputs. */
export function loadExample(name: string): Program {
  const file = require.resolve(`../../examples/${name}/index.ts`);
  return () => {
    delete require.cache[file];
    return { ...require(file) };
  };
}
