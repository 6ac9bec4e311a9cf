export interface MountSettings {
  /**
   * The mount point: an absolute path outside the system's directories. It is created if it does not exist.
   * @maxLength 255
   */
  path: string;
  /**
   * The filesystem that a blank volume gets. An existing one is kept, whatever its type. The image needs the tools:
   * `e2fsprogs` or `xfsprogs`.
   * @defaultText ext4
   */
  filesystem?: "ext4" | "xfs";
}
