import { expect } from "chai";
import { Api } from "../../../provider/clients/ionos/api";
import { resolveConnection } from "../../../provider/clients/ionos/credentials";
import { sdk } from "../../../provider/clients/ionos/sdk";
import { waitUntil } from "../../support/wait";

describe("Reads of one list at the same time", () => {
  it("share one call, which is sent only after each of them was requested", async () => {
    const resolvers: ((body: string) => void)[] = [];
    const api = new Api(
      () => resolveConnection(() => undefined, { IONOS_TOKEN: "token", IONOS_API_URL: "http://127.0.0.1" }),
      () => new Promise((resolve) => resolvers.push((body) => resolve({ status: 200, headers: {}, body }))),
    );
    const readLabels = () => api.get(sdk.labels.labelsGet(), { step: "read labels", apiSeconds: 60 });

    const first = readLabels();
    await waitUntil("the first call", () => resolvers.length === 1);
    const later = [readLabels(), readLabels(), readLabels()];
    await new Promise(setImmediate);
    resolvers[0]("before");
    await waitUntil("the second call", () => resolvers.length > 1);
    resolvers[1]("after");

    expect(await Promise.all([first, ...later])).to.deep.equal(["before", "after", "after", "after"]);
    expect(resolvers).to.have.length(2);
  });
});
