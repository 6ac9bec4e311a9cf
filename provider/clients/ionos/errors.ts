import { Failure } from "../../errors";

/** IONOS replied with an error status, or did not reply (status 0). */
export class ApiError extends Failure {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** IONOS accepted a request, and later reported it as FAILED. */
export class RequestFailed extends Failure {}

/** The outcome of a request is unknown. It may still succeed, so nothing may be rolled back. */
export class RequestTimedOut extends Failure {}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Whether the write was not and will not be applied, so that a rollback is safe. */
export function isDefinite(error: unknown): boolean {
  return error instanceof RequestFailed || hasStatus(error, 400, 403, 404, 409, 422);
}

/** Resolves to undefined if `promise` rejects with one of the HTTP `statuses`. */
export function ignoreStatus<T>(promise: Promise<T>, ...statuses: number[]): Promise<T | undefined> {
  return promise.catch((error: unknown) => (hasStatus(error, ...statuses) ? undefined : Promise.reject(error)));
}

/** IONOS's messages may quote the request body. */
export function redactSecrets(text: string, requestBody = ""): string {
  const matches = [...requestBody.matchAll(/"(?:imagePassword|userData)":"([^"]+)"/g)];
  return matches.reduce((redacted, [, secret]) => redacted.replaceAll(String(secret), "[secret]"), text);
}
