name: serverset-basic
description: Two replicas behind a firewall, rolled PASSIVE first
runtime:
  name: nodejs
  options:
    # Pulumi's own ts-node cannot resolve a package's import of itself.
    typescript: false
    nodeargs: --require tsx/cjs
# A file, since for a directory Pulumi would run the `main` of package.json.
main: examples/basic/index.ts
