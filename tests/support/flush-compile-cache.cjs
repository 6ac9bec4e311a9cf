// Preloaded into the provider process. Node writes its compile cache at exit, but the engine kills the provider.
setInterval(require("node:module").flushCompileCache, 500).unref();
