import { ApiError, RequestFailed, RequestTimedOut } from "../../provider/clients/ionos/errors";
import { Failure } from "../../provider/errors";

/** An experiment cannot answer its question. The message goes into the report, so it has no id or address. */
export class NotRun extends Failure {}

/** An expected state was not reached. The message goes into the report, so it has no id or address. */
export class UnexpectedResult extends Failure {}

/** For the report. IONOS's own messages may contain ids and addresses, so only their codes are used. */
export function summarizeError(error: unknown): string {
  if (error instanceof NotRun || error instanceof UnexpectedResult) return error.message;
  if (error instanceof ApiError) return error.status ? `IONOS answered ${error.status}` : "IONOS did not answer";
  if (error instanceof RequestTimedOut) return "a request timed out";
  if (error instanceof RequestFailed) return `a request failed (${error.message.match(/VDC-\d+-\d+/) ?? "no code"})`;
  return "an error occurred, which was printed to standard error";
}
