// A `hint` completes "… must be …" in the error for a value that does not match its pattern.

/**
 * @pattern ^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$
 * @hint an IONOS id (a UUID in lower case)
 */
export type Uuid = string;

/**
 * @pattern ^[^\p{Cc}\p{Cs}\p{Zl}\p{Zp}]{1,160}$
 * @hint one line of 1 to 160 characters
 */
export type ResourceName = string;

/** @minLength 1 */
export type Text = string;

/**
 * @format ipv4
 * @hint an IPv4 address, such as 10.0.0.11
 */
export type Ipv4 = string;

/**
 * @pattern ^[0-9a-fA-F][02468aceACE](:[0-9a-fA-F]{2}){5}$
 * @hint a unicast MAC address, such as 02:00:00:00:00:01
 */
export type Mac = string;

/**
 * @format address-or-cidr
 * @hint an IP address or a CIDR block, such as 10.0.0.0/24
 */
export type AddressOrCidr = string;

/**
 * @asType integer
 * @minimum 1
 * @maximum 65535
 */
export type Port = number;

/**
 * @asType integer
 * @minimum 0
 * @maximum 999
 */
export type ReplicaIndex = number;

/**
 * @asType integer
 * @minimum 1
 * @maximum 1000
 */
export type ReplicaCount = number;

/**
 * @asType integer
 * @minimum 1
 * @maximum 4096
 */
export type Gigabytes = number;

/**
 * @minimum 0
 * @maximum 86400
 */
export type Seconds = number;

/**
 * @exclusiveMinimum 0
 * @maximum 86400
 */
export type Duration = number;

/**
 * @asType integer
 * @minimum 1
 */
export type Positive = number;

/**
 * @asType integer
 * @minimum 0
 */
export type Count = number;

/**
 * @pattern ^(100|[1-9]?[0-9])%$
 * @hint a percentage such as "25%"
 */
export type Percentage = string;

export type Zone = "AUTO" | "ZONE_1" | "ZONE_2";

export type VolumeType = "HDD" | "SSD" | "SSD Standard" | "SSD Premium";

/** How much a change disrupts a replica, in ascending order. */
export type Action = "NONE" | "REFRESH" | "RESTART" | "REPLACE";

/**
 * @maxProperties 50
 * @propertyNames { "pattern": "^(?!serverset)[a-z0-9]{1,63}$", "hint": "1 to 63 lower-case letters or digits, not starting with \"serverset\"" }
 */
export interface Labels {
  [key: string]: LabelValue;
}

/**
 * @pattern ^[a-z0-9]{1,63}$
 * @hint 1 to 63 lower-case letters or digits
 */
export type LabelValue = string;

/**
 * @pattern ^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$
 * @hint a Kubernetes name: lower-case letters, digits, dashes and dots
 */
export type KubernetesName = string;
