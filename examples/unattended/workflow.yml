# GitHub Actions runs index.ts every ten minutes. Copy this to .github/workflows/, and commit the stack's config.
name: Heal, scale and update the workers

on:
  schedule:
    - cron: "*/10 * * * *"
  workflow_dispatch:

permissions:
  contents: read

# A rollout may outlast the interval. Of the scheduled runs that wait for it, only the latest is kept.
concurrency:
  group: workers-production-schedule

jobs:
  up:
    # The runner probes the replicas, so it has to reach their LAN.
    runs-on: [self-hosted, linux]
    # Give every job that deploys this stack this block. Without `queue: max`, a new run cancels the pending one.
    concurrency:
      group: workers-production
      queue: max
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: pulumi/actions@v7
      - run: npm ci
      - run: |
          (umask 077 && printenv KUBECONFIG_TEXT > "$KUBECONFIG")
          pulumi up --refresh --yes --skip-preview --stack production
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          IONOS_TOKEN: ${{ secrets.IONOS_TOKEN }}
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
