// The Pulumi lifecycle of every standalone resource. `diff` compares with IONOS, so drift shows without a refresh.
import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import { getMaxDisruptionLevel, schemas } from "../../../spec/schema";
import type { StandaloneSpec } from "../../../spec/standalone";
import { hasUnknown } from "../../../spec/unknown";
import { formatValidationErrors, type ValidationError, validate } from "../../../spec/validate";
import { Failure, getErrorMessage } from "../../errors";
import type { PinnedImage } from "../../model/config";
import { assertDatacenterDeleted } from "../../observation/observer";
import { deriveCloudName } from "../../planning/persisted-state";
import type { SecretMasker } from "../../report/secrets";
import { formatUnknownRisk } from "../../report/standalone";
import { checkFormatVersion, FORMAT_VERSION, toWireFormat } from "../../state/pulumi-state";
import { computeDigest, OWNERSHIP_ID_LENGTH } from "../../state/tags";
import { convertFailure, toCheckFailure } from "../check-result";
import type { Adapter, Outputs, PlanResult, ResourceConfig } from "./adapter";
import type { CommandContext } from "./command";
import { requireResource } from "./writer";

/** The arguments, and the fields that the resource class and the provider add. */
interface Props extends Outputs {
  identity: { organization: string; urn: string };
  formatVersion: number;
  /** The ownership tag. */
  mark: string;
  pinnedImage?: PinnedImage;
  secretPaths?: string[][];
  managed?: string[];
  contractNumber?: number;
}

function getArguments(props: Props): Outputs {
  const { identity, formatVersion, mark, pinnedImage, secretPaths, managed, __provider, ...args } = props;
  return args;
}

function listUnknownKeys(props: Props): string[] {
  return Object.entries(getArguments(props)).flatMap(([key, value]) => (hasUnknown(value) ? [key] : []));
}

/**
 * The engine checks resources one by one, and all read the same lists. Cached replies may show that there is nothing to
 * report. Any other result is planned again, because another provider may have created a LAN or an address since.
 */
async function planWithCache(createPlan: (useCache: boolean) => Promise<PlanResult>): Promise<PlanResult> {
  const result = await createPlan(true);
  return result.plan?.length || result.errors?.length ? createPlan(false) : result;
}

export class StandaloneProvider<Spec extends StandaloneSpec> implements dynamic.ResourceProvider {
  /** The old inputs of each URN that was checked. The engine omits them from a replacement's second check. */
  private readonly oldInputs = new Map<string, Props | undefined>();
  private readonly checkedTags = new Set<string>();
  private readonly createdIds = new Set<string>();
  private readonly loggedLines = new Set<string>();

  constructor(
    private readonly adapter: Adapter<Spec>,
    private readonly command: CommandContext,
    private readonly masker: SecretMasker,
  ) {}

  async check(olds: Partial<Props>, news: Props): Promise<dynamic.CheckResult> {
    checkFormatVersion(olds);
    const { organization, urn } = news.identity;
    const oldInputs = olds.mark ? (olds as Props) : this.oldInputs.get(urn);
    this.oldInputs.set(urn, oldInputs);
    // It is derived and not random, so that the command after a kill finds what that one created.
    const mark = oldInputs?.mark ?? computeDigest(OWNERSHIP_ID_LENGTH, organization, urn);
    this.checkedTags.add(mark);
    const inputs = { ...news, formatVersion: FORMAT_VERSION, mark, pinnedImage: undefined };
    this.masker.addArguments(news, news.secretPaths);
    const schemaErrors = validate(this.adapter.type, getArguments(news)).errors;
    const unknownKeys = [...listUnknownKeys(news), ...schemaErrors.map(({ path }) => String(path.split(/[.[]/)[0]))];
    const config = this.loadConfig({ ...inputs, ...Object.fromEntries(unknownKeys.map((key) => [key, undefined])) });
    // An unknown argument is not missing, and `type` decides which are required.
    const isDecided = ({ path }: ValidationError): boolean =>
      !unknownKeys.some((key) => key === path || key === "type");
    const argumentErrors = [...schemaErrors, ...this.adapter.validate(config.spec).filter(isDecided)];
    if (argumentErrors.length > 0) return toCheckFailure(argumentErrors);

    const context = { previous: oldInputs && this.loadConfig(oldInputs), isNew: !olds.mark, unknownKeys };
    return planWithCache((useCache) => this.adapter.preflight({ ...config, useCache }, context)).then(
      ({ errors = [], plan = [], pinnedImage }) => {
        if (errors.length > 0) return toCheckFailure(errors);
        for (const line of plan) this.logOnce(config, line);
        return { inputs: toWireFormat({ ...inputs, pinnedImage }) };
      },
      convertFailure,
    );
  }

  async diff(id: string, olds: Props, news: Props): Promise<dynamic.DiffResult> {
    const unknownKeys = listUnknownKeys(news);
    const oldInputs = this.oldInputs.get(news.identity.urn);
    // Without a check, this is a refresh, or the engine asks which dependents a replacement would delete.
    if (!oldInputs && unknownKeys.length > 0) return { changes: true };
    const previous = this.loadConfig(olds);
    const config = this.loadConfig(
      { ...news, ...Object.fromEntries(unknownKeys.map((key) => [key, oldInputs?.[key]])) },
      olds,
    );
    const {
      plan = [],
      errors = [],
      replace,
    } = await planWithCache(async (useCache) =>
      unknownKeys.includes("datacenterId")
        ? {}
        : this.adapter.diff(id, { ...config, useCache }, { ...previous, useCache }),
    );
    if (!oldInputs) return { changes: plan.length > 0 };
    if (errors.length > 0 && unknownKeys.length === 0)
      throw new Failure(`${config.subject}: ${formatValidationErrors(errors)}`);

    if (plan.length > 0) this.logOnce(config, plan.join(", "));
    if (unknownKeys.length > 0) {
      const levels = unknownKeys.map((key) => schemas[this.adapter.type].properties?.[key]?.cost ?? "none");
      this.logOnce(config, formatUnknownRisk(getMaxDisruptionLevel(levels), unknownKeys));
    }
    // Later commands read these from the outputs, which only an update writes.
    const isStateCurrent = isDeepStrictEqual(
      [olds.formatVersion, olds.secretPaths, previous.spec.timeouts, previous.managed.toSorted()],
      [FORMAT_VERSION, news.secretPaths, config.spec.timeouts, this.adapter.listManaged(config.spec).toSorted()],
    );
    return { changes: plan.length + unknownKeys.length > 0 || !isStateCurrent, replaces: replace ? ["mark"] : [] };
  }

  async create(inputs: Props): Promise<dynamic.CreateResult> {
    const config = this.loadConfig(inputs);
    let savedId: string | undefined;
    const saveId = (id: string): void => {
      savedId = id;
      this.createdIds.add(id);
    };
    try {
      const id = await this.adapter.create(config, saveId, Boolean(this.oldInputs.get(inputs.identity.urn)));
      this.createdIds.add(id);
      return { id, outs: await this.buildOutputs(id, inputs, config) };
    } catch (error) {
      throw savedId ? attachPartialState(error, savedId, inputs, config) : error;
    }
  }

  async read(id: string, props: Props): Promise<dynamic.ReadResult> {
    const config = this.loadConfig(props);
    const observed =
      (await this.adapter.observe(id, { ...config, useCache: true })) ?? (await this.adapter.observe(id, config));
    if (observed) return { id, props: toWireFormat({ ...props, ...observed }) };
    await this.verifyAccess(props, config);
    return {};
  }

  async update(id: string, olds: Props, news: Props): Promise<dynamic.UpdateResult> {
    const config = this.loadConfig(news, olds);
    try {
      await this.adapter.update(id, config);
      return { outs: await this.buildOutputs(id, news, config) };
    } catch (error) {
      throw attachPartialState(error, id, olds, config);
    }
  }

  async delete(id: string, props: Props): Promise<void> {
    // Another resource has adopted it in this command.
    if (this.createdIds.has(id)) return;
    const config = this.loadConfig(props);
    if (await this.verifyAccess(props, config)) await this.adapter.delete(id, config);
  }

  /** Returns false if the datacenter was deleted. Throws if a 404 may be due to the credentials. */
  private async verifyAccess({ datacenterId, contractNumber }: Props, config: ResourceConfig<Spec>): Promise<boolean> {
    const datacenter = this.command.getDatacenter(config);
    if (!datacenterId) {
      const number = contractNumber && (await datacenter.getContract())?.number;
      if (!number || number === contractNumber) return true;
      throw new Failure(
        `${config.subject}: it belongs to contract ${contractNumber}, and the credentials to contract ${number}. Use that contract's credentials.`,
      );
    }
    if (await datacenter.getLocation()) return true;
    await assertDatacenterDeleted(datacenter, config.subject, contractNumber);
    return false;
  }

  private async buildOutputs(id: string, inputs: Props, config: ResourceConfig<Spec>): Promise<Outputs> {
    const observed = requireResource(config, "it", await this.adapter.observe(id, config));
    const contractNumber =
      (await this.command.getDatacenter(config).getContract())?.number ?? config.outputs.contractNumber;
    return toWireFormat({ ...inputs, ...observed, contractNumber, managed: this.adapter.listManaged(config.spec) });
  }

  private loadConfig(props: Props, outputs: Props = props): ResourceConfig<Spec> {
    checkFormatVersion(props);
    const { identity, mark: tag, pinnedImage, secretPaths } = props;
    this.masker.addArguments(props, secretPaths);
    if (secretPaths?.some(([key]) => key === "image")) this.masker.addValues([pinnedImage?.id, pinnedImage?.name]);
    const pulumiName = identity.urn.split("::").slice(3).join("::");
    const { value } = validate<Spec>(this.adapter.type, getArguments(props));
    const spec = { ...value, name: value.name ?? deriveCloudName(pulumiName) };
    const managed = [
      ...new Set([...(outputs.managed ?? []), ...(props.managed ? [] : this.adapter.listManaged(spec))]),
    ];
    const subject = `${this.adapter.type} ${pulumiName}`;
    return { subject, spec, tag, pinnedImage, managed, outputs, isInProgram: this.checkedTags.has(tag) };
  }

  /** The engine may check a resource twice. */
  private logOnce({ subject }: ResourceConfig, text: string): void {
    const line = `${subject}: ${text}`;
    if (!this.loggedLines.has(line)) this.command.runtime.log(line);
    this.loggedLines.add(line);
  }
}

/** The engine saves the `properties` of such an error, and calls `update` in the next command. */
function attachPartialState(error: unknown, id: string, props: Props, { managed }: ResourceConfig): Failure {
  const message = getErrorMessage(error);
  return Object.assign(new Failure(message), {
    id,
    properties: toWireFormat({ ...props, managed }),
    reasons: [message],
  });
}
