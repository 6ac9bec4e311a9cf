import type { ApiResponse } from "./context";

export interface ErrorMessage {
  errorCode: string;
  message: string;
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly messages: ErrorMessage[],
  ) {
    super(messages.map(({ message }) => message).join(" "));
  }

  static fromStatus(status: number, errorCode: string, message: string): ApiError {
    return new ApiError(status, [{ errorCode, message }]);
  }

  static createNotFound(): ApiError {
    return ApiError.fromStatus(404, "309", "Resource does not exist");
  }

  static createInvalidProperty(property: string, message: string, errorCode: string = "100"): ApiError {
    return ApiError.fromStatus(422, errorCode, `[(root).properties.${property}] ${message}`);
  }

  /** An error from the provisioning back end. */
  static createVdcError(message: string, code: string = "5-0"): ApiError {
    return ApiError.fromStatus(422, "200", `[VDC-${code}] ${message}`);
  }

  get response(): ApiResponse {
    return { status: this.status, body: { httpStatus: this.status, messages: this.messages } };
  }
}
