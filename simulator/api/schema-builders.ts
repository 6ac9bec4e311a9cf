/** A JSON schema with a phantom type for the values that it accepts. */
export type Schema<Value> = Record<string, unknown> & { accepts?: Value };
export type Accepted<Of> = Of extends { accepts?: infer Value } ? Value : never;

type Shape = Record<string, Schema<unknown>>;
type AcceptedShape<Of extends Shape> = { [Key in keyof Of]: Accepted<Of[Key]> };

export const stringSchema: Schema<string> = { type: "string" };
export const booleanSchema: Schema<boolean> = { type: "boolean" };
export const objectSchema: Schema<Record<string, unknown>> = { type: "object" };
export const readOnlySchema: Schema<undefined> = { not: {} };

export function definePattern({ source }: RegExp): Schema<string> {
  return { type: "string", pattern: source };
}

export function defineInteger(
  limits: { minimum?: number; maximum?: number; multipleOf?: number } = {},
): Schema<number> {
  return { type: "integer", ...limits };
}

export function defineEnum<const Value extends string>(...values: Value[]): Schema<Value> {
  return { enum: values };
}

export function defineArray<Item extends Schema<unknown>>(
  items: Item,
  limits: { maxItems?: number } = {},
): Schema<Accepted<Item>[]> {
  return { type: "array", items, ...limits };
}

/** An object that requires all of `properties` and allows additional ones. */
export function defineObject<Of extends Shape>(properties: Of): Schema<AcceptedShape<Of>> {
  return { type: "object", properties, required: Object.keys(properties) };
}

/** A resource's properties. All are optional, because PATCH uses the same schema; each create lists its required ones. */
export function defineProperties<Of extends Shape>(properties: Of): Schema<Partial<AcceptedShape<Of>>> {
  return { type: "object", properties, additionalProperties: false };
}
