// A user's program, as an ES module on plain Node. Its arguments are a verb and the set's arguments as JSON.
import { LocalWorkspace } from "@pulumi/pulumi/automation/index.js";
import { ServerSet } from "pulumi-ionos-serverset";
import { imageIds } from "pulumi-ionos-serverset/simulator";

const [verb, json] = process.argv.slice(2);
const program = async () => ({ active: new ServerSet("db", JSON.parse(json)).active, image: imageIds.debian12 });
const stack = await LocalWorkspace.createOrSelectStack({ projectName: "consumer", stackName: "test", program });
const { outputs } = await stack[verb]();
console.log(JSON.stringify({ outputs }));
