// A policy pack for the real engine. It is an executable that prints the port of a gRPC analyzer in this process.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import type { TestStack } from "../../support/stack";

const { AnalyzerService } = require("@pulumi/pulumi/proto/analyzer_grpc_pb");
const messages = require("@pulumi/pulumi/proto/analyzer_pb");
const { PluginInfo } = require("@pulumi/pulumi/proto/plugin_pb");

/** `remediate` edits the inputs of each resource whose type ends in `:typeSuffix`. */
export async function startPolicyPack(stack: TestStack, typeSuffix: string, remediate: (inputs: any) => void) {
  const createHandler = (createReply: (request: any) => unknown) => (call: any, callback: any) =>
    callback(null, createReply(call.request));
  const server = new Server();
  server.addService(AnalyzerService, {
    getPluginInfo: createHandler(() => new PluginInfo().setVersion("1.0.0")),
    getAnalyzerInfo: createHandler(() => new messages.AnalyzerInfo().setName("limits").setVersion("1.0.0")),
    analyze: createHandler(() => new messages.AnalyzeResponse()),
    analyzeStack: createHandler(() => new messages.AnalyzeResponse()),
    remediate: createHandler((request) => {
      const response = new messages.RemediateResponse();
      if (!request.getType().endsWith(`:${typeSuffix}`)) return response;
      const struct = request.getProperties();
      const inputs = struct.toJavaScript();
      remediate(inputs);
      const remediation = new messages.Remediation().setPolicyname("limit").setPolicypackname("limits");
      return response.setRemediationsList([remediation.setProperties(struct.constructor.fromJavaScript(inputs))]);
    }),
  });
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", ServerCredentials.createInsecure());

  const path = join(stack.directory, "limits");
  writeFileSync(path, `#!/bin/sh\necho ${port}\nexec sleep 300\n`, { mode: 0o755 });
  return { path, [Symbol.dispose]: () => server.forceShutdown() };
}
