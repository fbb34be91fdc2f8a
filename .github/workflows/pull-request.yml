name: Compare

# Not pull_request_target: a fork's code runs here, with a token that can only read and with no secrets.
# comment.yml posts the results.
on: pull_request

permissions:
  contents: read

concurrency:
  group: compare-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        release: [tensorflow-2.3, tensorflow-2.22, torch-2.13, jax-0.12]
    steps:
      # HEAD is the pull request merged into its base, and its first parent is the base.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          install: false
      - uses: ./.github/actions/compare
        with:
          old: ${{ matrix.release }} commit=HEAD^1
          new: ${{ matrix.release }} commit=HEAD
          script: ""
          name: ${{ matrix.release }}
          comment: false
