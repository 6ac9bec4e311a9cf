import { readFileSync } from "node:fs";
import { expect } from "chai";
import { schemas } from "../../spec/schema";
import {
  type Argument,
  formatDefault,
  generateReference,
  listArguments,
  referenceFile,
} from "../../tools/generate-reference";
import { generateSchemas } from "../../tools/generate-schema";

const flatten = (fields: Argument[]): Argument[] => fields.flatMap((field) => [field, ...flatten(field.fields)]);
const all = Object.entries(schemas).flatMap(([root, schema]) => flatten(listArguments(schema, `${root}.`)));
const findPathsWithout = (has: (argument: Argument) => unknown) =>
  all.filter((each) => !has(each)).map(({ path }) => path);

describe("the generated files (`npm run generate` regenerates them)", () => {
  it("has a schema that matches the argument types", () => {
    expect(schemas).to.deep.equal(generateSchemas());
  });

  it("has a reference that matches the schema", () => {
    expect(readFileSync(referenceFile, "utf8")).to.equal(generateReference());
  });

  it("gives every argument a description, a default and a disruption level", () => {
    expect(all.map(({ path }) => path)).to.include("ServerSet.nics[].firewallRules[].portRangeEnd");
    expect({
      description: findPathsWithout(({ node }) => node.description),
      default: findPathsWithout(formatDefault),
      cost: findPathsWithout(({ cost, fields }) => cost ?? fields.length > 0),
    }).to.deep.equal({ description: [], default: [], cost: [] });
  });
});
