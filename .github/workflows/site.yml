name: Site

on:
  push:
    branches: [main]
  workflow_call:
  workflow_dispatch:

permissions: {}

concurrency:
  group: site

jobs:
  measure:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
        id: setup
      - run: python -m tools.data_branch restore
      - run: touch "$RUNNER_TEMP/started" && python -m tools.data_branch measure --json > run.json
      - uses: actions/cache/save@v6
        if: ${{ steps.setup.outputs.cache-key != '' && github.ref == 'refs/heads/main' }}
        with:
          path: |
            ~/.cache/perfcore/environments
            ~/.cache/perfcore/pythons
          key: ${{ steps.setup.outputs.cache-key }}
      - name: Gather what was measured
        if: ${{ !cancelled() }}
        run: find results -name '*.json' -newer "$RUNNER_TEMP/started" | tar -cf measured.tar -T -
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: measured
          overwrite: true
          path: |
            measured.tar
            run.json

  # The workflow's runs take turns, so two cannot open the same issue.
  issues:
    needs: measure
    if: ${{ !cancelled() && github.ref == 'refs/heads/main' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: measured
          path: measured
      - uses: ./.github/actions/issues
        with:
          report: measured/run.json
          script: ""

  # Apart from `measure`, so that no framework runs beside a token that can write.
  publish:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    # An artifact outlives its attempt, and deploy-pages refuses two of one name.
    outputs:
      artifact: pages-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          name: measured
      - run: |
          make setup
          .venv/bin/python -m tools.data_branch restore
          tar -xf measured.tar --one-top-level=results --strip-components=1
          .venv/bin/python -m tools.data_branch save
          make site
      - uses: actions/upload-pages-artifact@v5
        with:
          name: pages-${{ github.run_attempt }}
          path: html

  deploy:
    needs: publish
    if: ${{ !cancelled() && needs.publish.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v5
        id: pages
        with:
          artifact_name: ${{ needs.publish.outputs.artifact }}
