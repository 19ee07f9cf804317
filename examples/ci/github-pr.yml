# Save as .github/workflows/claimcheck.yml, and change the line that installs the project.
# For OWNER, put the GitHub account that you cloned claimcheck from. For COMMIT, put what `git rev-parse HEAD` prints in that clone.
name: claimcheck
on:
  pull_request:
    # The label `refactor` changes the result.
    types: [opened, synchronize, reopened, labeled, unlabeled]
permissions:
  contents: read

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
      - if: ${{ !cancelled() && steps.claimcheck.outputs.folder }}
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: claimcheck
          path: ${{ steps.claimcheck.outputs.folder }}
