/** Scripts rely on these. docs/cli.md lists them. */
export const EXIT_CODES = {
  success: 0,
  /** A gate failed, or a set is unhealthy. */
  failure: 1,
  /** Bad input or usage. */
  usage: 2,
  /** IONOS, Pulumi or the command itself failed. */
  error: 3,
} as const;

/** Bad input or usage. Its message is printed without a stack, and should name the cause and the fix. */
export class UsageError extends Error {}
