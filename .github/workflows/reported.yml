name: Reported slowdowns

# `.ci/run` checks a file's header and its answer. This checks that it is slower where its header says so.
on:
  pull_request:
    paths: ["perfcore/workloads/reported/*_*.py"]

permissions:
  contents: read

jobs:
  reproduce:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Compare the two versions of each file that was added or changed
        shell: bash
        run: |
          git diff -z --name-only --diff-filter=AMR HEAD^1 HEAD -- 'perfcore/workloads/reported/[!_]*_*.py' |
            xargs -0 python -m tools.slowdowns reproduce | tee -a "$GITHUB_STEP_SUMMARY"
