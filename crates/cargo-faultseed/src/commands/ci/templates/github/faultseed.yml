# Evaluates the faults on the lines that a pull request changes. It runs untrusted code, so its token is read-only.
# To fail on a new miss, add `--max-new-missed 0` to `args`.
name: faultseed

on: pull_request

permissions: {}

concurrency:
  group: faultseed-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  evaluate:
    # Branch protection rules refer to the check by this name.
    name: Judge the change
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/faultseed
        with:
          args: --workspace --budget 20m
