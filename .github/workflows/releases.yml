name: New releases

on:
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: releases

jobs:
  lock:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    outputs:
      releases: ${{ steps.lock.outputs.releases }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - id: lock
        run: python -m tools.new_releases lock >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v7
        with:
          name: catalogue
          path: |
            perfcore/releases/catalogue.toml
            perfcore/releases/locks

  survey:
    needs: lock
    if: needs.lock.outputs.releases != ''
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: catalogue
          path: perfcore/releases
      - uses: ./.github/actions/setup
      - name: Survey this shard's share
        shell: bash
        env:
          RELEASES: ${{ needs.lock.outputs.releases }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          touch "$RUNNER_TEMP/started"
          read -ra releases <<< "$RELEASES"
          read -ra cases <<< "$(python -m tools.new_releases cases)"
          perfcore survey "${releases[@]/#/--release=}" "${cases[@]}" --machine reference --shard "$SHARD" --markdown |
            tee -a "$GITHUB_STEP_SUMMARY"
      - name: Keep only this shard's files
        if: ${{ !cancelled() }}
        run: mkdir -p results/releases/reference && find results/releases -type f ! -newer "$RUNNER_TEMP/started" -delete
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: ratios-${{ matrix.shard }}
          path: results/releases/reference

  # A case that fails on a new release is worth proposing too.
  propose:
    needs: [lock, survey]
    if: ${{ !cancelled() && needs.lock.outputs.releases != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          name: catalogue
          path: perfcore/releases
      - uses: actions/download-artifact@v8
        with:
          pattern: ratios-*
          merge-multiple: true
          path: results/releases/reference
      - name: Open the pull request, unless it is open
        env:
          GH_TOKEN: ${{ github.token }}
          RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
        run: |
          make setup
          .venv/bin/python -m tools.slowdowns write
          .venv/bin/python -m tools.new_releases propose
          if [ "$(gh pr list --repo "$GITHUB_REPOSITORY" --head new-releases --json number --jq length)" = 0 ]; then
            gh pr create --repo "$GITHUB_REPOSITORY" --head new-releases \
              --title "Add new framework releases" --body "Their ratios are in the summary of $RUN"
          fi

  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The repository's variable with the index that has its nightly builds, if the usual one lacks them.
        include:
          - framework: tensorflow
          - framework: torch
            variable: TORCH_NIGHTLY_INDEX
          - framework: jax
            variable: JAX_NIGHTLY_INDEX
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Compare the nightly build with the latest release
        env:
          FRAMEWORK: ${{ matrix.framework }}
          VARIABLE: ${{ matrix.variable }}
          PIP_EXTRA_INDEX_URL: ${{ matrix.variable && vars[matrix.variable] || '' }}
        run: |
          if [ -n "$VARIABLE" ] && [ -z "$PIP_EXTRA_INDEX_URL" ]; then
            echo "::error::Set the repository's variable $VARIABLE to the index of $FRAMEWORK's nightly builds."
            exit 1
          fi
          python -m tools.nightlies measure "nightlies/$FRAMEWORK.json" "$FRAMEWORK-latest" "$FRAMEWORK-nightly"
      - uses: actions/upload-artifact@v7
        with:
          name: nightly-${{ matrix.framework }}
          path: nightlies
          if-no-files-found: ignore

  # No nightly build runs here, where the token can write.
  nightly-issues:
    needs: nightly
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          pattern: nightly-*
          merge-multiple: true
          path: nightlies
      - name: Open an issue for each slowdown that has none
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          make setup
          .venv/bin/python -m tools.nightlies issues nightlies
