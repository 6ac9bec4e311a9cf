# Copy this to .github/workflows/. It keeps one comment with the plan on each pull request, and fails the job when a
# replica needs more than MAX_ACTION. The label "allow-replace" raises that limit for one pull request.
name: ServerSet plan

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read
  pull-requests: write

# An older run must not overwrite the comment of a newer one.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  STACK: production
  MAX_ACTION: ${{ contains(github.event.pull_request.labels.*.name, 'allow-replace') && 'REPLACE' || 'RESTART' }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: npm ci
      # Without a command, this only installs the Pulumi CLI.
      - uses: pulumi/actions@v7

      - name: Preview
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          IONOS_TOKEN: ${{ secrets.IONOS_TOKEN }}
        run: pulumi preview --stack "$STACK" --json --show-sames > "$RUNNER_TEMP/preview.json"

      - name: Review
        if: ${{ !cancelled() }}
        run: |
          npx --no -- serverset plan "$RUNNER_TEMP/preview.json" --max-action "$MAX_ACTION" --title "ServerSet plan for $STACK" |
            tee "$RUNNER_TEMP/plan.md" "$GITHUB_STEP_SUMMARY"

      # This runs after a failure too, so that the plan of an earlier commit never stays up.
      - name: Comment
        if: ${{ !cancelled() }}
        uses: actions/github-script@v9
        with:
          script: |
            const fs = require("node:fs");
            const file = `${process.env.RUNNER_TEMP}/plan.md`;
            const plan = (fs.existsSync(file) && fs.readFileSync(file, "utf8")) || "❌ **There is no plan, as the job failed.**\n";
            const marker = `<!-- serverset plan ${process.env.STACK} -->`;
            const log = `${context.serverUrl}/${context.repo.owner}/${context.repo.repo}/actions/runs/${context.runId}`;
            const body = `${marker}\n${plan}\nFor ${context.payload.pull_request.head.sha}, from [this run](${log}).`;

            const request = { ...context.repo, issue_number: context.issue.number };
            const comments = await github.paginate(github.rest.issues.listComments, request);
            const existing = comments.find((comment) => comment.user?.login === "github-actions[bot]" && comment.body.startsWith(marker));
            if (existing) await github.rest.issues.updateComment({ ...context.repo, comment_id: existing.id, body });
            else await github.rest.issues.createComment({ ...request, body });
