# Says on each pull request what merging it would do to the brokers. It needs no access to a cluster.
name: plan

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      # This is the merge commit, so its first parent is the base branch as it stands.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Install brokerconfig
        env:
          # Set this repository variable to a wheel's URL or to git+URL@TAG, at the operator's version.
          SOURCE: ${{ vars.BROKERCONFIG_SOURCE }}
        run: pipx install "${SOURCE:?set the repository variable BROKERCONFIG_SOURCE}"
      - name: Render
        run: |
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^
          ./render > "$RUNNER_TEMP/after.yaml"
          cd "$RUNNER_TEMP/base"
          "$GITHUB_WORKSPACE/render" > "$RUNNER_TEMP/before.yaml"
      - name: Plan
        working-directory: ${{ runner.temp }}
        # Exit 1 means that something disrupts or is invalid. Only the latter fails the job, in the last step.
        run: |
          brokerconfig plan after.yaml --against before.yaml -o markdown > plan.md || [ $? = 1 ]
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
      - name: Comment
        # A fork's token cannot comment. Its plan is in the job's summary.
        if: github.event.pull_request.head.repo.full_name == github.repository
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: gh pr comment "$PULL_REQUEST" --body-file plan.md --edit-last --create-if-none
      - name: Validate
        working-directory: ${{ runner.temp }}
        # Against the base, since some faults lie in the change itself, such as fewer partitions.
        run: |
          brokerconfig plan after.yaml --against before.yaml -o json > plan.json || [ $? = 1 ]
          jq --exit-status .valid plan.json
