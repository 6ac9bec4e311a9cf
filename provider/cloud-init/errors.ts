/** Invalid user data. The message never quotes it, as it may be secret. */
export class UserDataError extends Error {
  override readonly name = "UserDataError";
}
