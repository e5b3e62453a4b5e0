// Checks messages against the protocol's generated JSON Schema. It supports only the keywords that the generator
// writes, which keeps the SDK free of dependencies; a test fails if another appears.

import generated from "./generated/schema.json" with { type: "json" };

interface Schema {
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  const?: unknown;
  minimum?: number;
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema | boolean;
  prefixItems?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
}

const definitions = generated.$defs as unknown as Record<string, Schema>;

/** The schemas of a request's params and result, if there is such a request. */
export function getMethodSchemas(method: string): { params: Schema; result: Schema } | undefined {
  const [params, result] = definitions.ExtensionRequests?.properties?.[method]?.prefixItems ?? [];
  return params && result && { params, result };
}

export const META_SCHEMA: Schema = { $ref: "#/$defs/Meta" };

/** Returns the first schema violation in `value`, if any. `path` names `value` in the message. */
export function findSchemaError(
  value: unknown,
  schema: Schema | boolean | undefined,
  path: string,
): string | undefined {
  if (typeof schema !== "object") return schema === false ? `${path} is not in the protocol` : undefined;
  if (schema.$ref) return findSchemaError(value, definitions[schema.$ref.replace("#/$defs/", "")], path);

  const variantErrors = (schema.anyOf ?? schema.oneOf)?.map((option) => findSchemaError(value, option, path));
  if (variantErrors?.every(Boolean)) return variantErrors[0];
  const allowed = "const" in schema ? [schema.const] : schema.enum;
  if (allowed && !allowed.includes(value)) return `${path} must be one of ${allowed.join(", ")}`;
  const types = [schema.type ?? []].flat();
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  if (types.length > 0 && !types.includes(type) && !(types.includes("integer") && Number.isInteger(value))) {
    return `${path} must be of type ${types.join(" or ")}`;
  }
  if (typeof value === "number" && value < (schema.minimum ?? -Infinity)) {
    return `${path} must be at least ${schema.minimum}`;
  }
  if (typeof value !== "object" || value === null) return undefined;

  const missing = schema.required?.find((key) => !(key in value));
  if (missing) return `${path}.${missing} is missing`;
  for (const [key, child] of Object.entries(value)) {
    const propertySchema =
      schema.properties && Object.hasOwn(schema.properties, key) ? schema.properties[key] : undefined;
    const childSchema = type === "array" ? schema.items : (propertySchema ?? schema.additionalProperties);
    const error = findSchemaError(child, childSchema, `${path}.${key}`);
    if (error) return error;
  }
  return undefined;
}
