import type { Roots } from "../../../spec/roots";
import type { StandaloneSpec } from "../../../spec/standalone";
import type { ValidationError } from "../../../spec/validate";
import type { ManagedEntries, PinnedImage } from "../../model/config";

export type Outputs = Record<string, unknown>;

/** The complete definition of one standalone resource. */
export interface ResourceConfig<Spec = StandaloneSpec> {
  /** Starts every message, as in "Server web". */
  subject: string;
  spec: Spec;
  /** The ownership tag. */
  tag: string;
  pinnedImage?: PinnedImage;
  /** The entries that the resource added to lists that it shares with other writers, such as `label/env`. */
  managed: string[];
  /** The outputs in the state. */
  outputs: Outputs;
  /** False in `destroy` and `refresh`, and for a resource that the program no longer declares. */
  isInProgram: boolean;
  /** Accept a recent reply to the same read. Never set for a step that writes. */
  useCache?: boolean;
}

/** The arguments that are valid, and known at this point of a preview. */
export type KnownSpec<Spec> = Partial<Spec> & StandaloneSpec;

export interface PreflightContext<Spec> {
  previous?: ResourceConfig<Spec>;
  /** The engine is about to create the resource, or its replacement. */
  isNew: boolean;
  unknownKeys: string[];
}

export interface PlanResult {
  /** What `up` will do, as preview prints it. */
  plan?: string[];
  errors?: ValidationError[];
  replace?: boolean;
  pinnedImage?: PinnedImage;
}

/** What differs between the types of standalone resource. */
export interface Adapter<Spec extends StandaloneSpec> {
  readonly type: Exclude<keyof Roots, "ServerSet">;
  validate(spec: KnownSpec<Spec>): ValidationError[];
  listManaged(spec: Spec): string[];
  /** Validates the arguments against IONOS. Only `preview` and `up` call it. */
  preflight(config: ResourceConfig<KnownSpec<Spec>>, context: PreflightContext<Spec>): Promise<PlanResult>;
  diff(id: string, config: ResourceConfig<Spec>, previous: ResourceConfig<Spec>): Promise<PlanResult>;
  /** Resumes an interrupted create. After `saveId`, a failure leaves the resource in the state. */
  create(config: ResourceConfig<Spec>, saveId: (id: string) => void, isReplacement: boolean): Promise<string>;
  update(id: string, config: ResourceConfig<Spec>): Promise<void>;
  /** Undefined if the resource does not exist. */
  observe(id: string, config: ResourceConfig<Spec>): Promise<Outputs | undefined>;
  delete(id: string, config: ResourceConfig<Spec>): Promise<void>;
}

export function formatManaged(prefix: string, keys: readonly (string | number)[] = []): string[] {
  return keys.map((key) => `${prefix}/${key}`);
}

export function parseManaged(prefix: string, managed: readonly string[]): string[] {
  return managed.filter((entry) => entry.startsWith(`${prefix}/`)).map((entry) => entry.slice(prefix.length + 1));
}

export function getManagedEntries({ managed }: ResourceConfig): ManagedEntries {
  return { labelKeys: parseManaged("label", managed), securityGroupIds: parseManaged("group", managed) };
}
