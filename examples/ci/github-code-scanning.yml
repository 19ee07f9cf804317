# Save as .github/workflows/claimcheck.yml, and change the line that installs the project.
# For OWNER, put the GitHub account that you cloned claimcheck from. For COMMIT, put what `git rev-parse HEAD` prints in that clone.
# It is github-pr.yml with findings as alerts, for a repository that has code scanning.
name: claimcheck
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
permissions:
  contents: read
  security-events: write
  # Only a private repository needs this.
  actions: read

jobs:
  pr:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version: "3.13"
      - run: pip install pytest --editable .
      - id: claimcheck
        uses: OWNER/claimcheck@COMMIT
      - if: ${{ !cancelled() && steps.claimcheck.outputs.sarif }}
        uses: github/codeql-action/upload-sarif@5d4e8d1aca955e8d8589aabd499c5cae939e33c7 # v4.31.9
        with:
          sarif_file: ${{ steps.claimcheck.outputs.sarif }}
          category: claimcheck-pr
