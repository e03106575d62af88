# Posts the report of the `faultseed` workflow on its pull request, forks included. It works once it is on the default branch.
name: faultseed comment

# The token has write access, so the job checks out only the default branch and treats the report as untrusted data.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [faultseed]
    types: [completed]

permissions: {}

concurrency:
  group: faultseed-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    name: Comment
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: read # to download the report
      contents: read
      pull-requests: write # to post the comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./
        with:
          command: comment
