name: Scheduled

# In a fork, GitHub turns off a workflow that has a schedule, for its other events too. So only this one has any.
on:
  schedule:
    - cron: "23 2 * * *"
    - cron: "41 4 * * 1"
    - cron: "17 3 * * 0"

permissions: {}

jobs:
  site:
    if: github.event.schedule == '23 2 * * *'
    uses: ./.github/workflows/site.yml
    permissions:
      contents: write
      issues: write
      pages: write
      id-token: write

  releases:
    if: github.event.schedule == '41 4 * * 1'
    uses: ./.github/workflows/releases.yml
    permissions:
      contents: write
      issues: write
      pull-requests: write

  all-tests:
    if: github.event.schedule == '17 3 * * 0'
    uses: ./.github/workflows/all-tests.yml
    permissions:
      contents: read
