// A Prometheus exporter in a worker thread. It posts its port, and serves the last text that it was sent.
const { createServer } = require("node:http");
const { parentPort } = require("node:worker_threads");

let exposition = "";
parentPort.on("message", (text) => {
  exposition = text;
});
const server = createServer((_request, response) => {
  response.setHeader("content-type", "text/plain; version=0.0.4").end(exposition);
});
server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));
