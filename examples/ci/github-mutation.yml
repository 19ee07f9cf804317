# Save as .github/workflows/mutation.yml, and change the line that installs the project.
# For OWNER, put the GitHub account that you cloned claimcheck from. For COMMIT, put what `git rev-parse HEAD` prints in that clone.
name: mutation
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version: "3.13"
      - run: pip install pytest --editable .
      - id: claimcheck
        uses: OWNER/claimcheck@COMMIT
        with:
          command: mutate
          arguments: --shard ${{ matrix.shard }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ steps.claimcheck.outputs.folder }}/result.json

  join:
    needs: shard
    runs-on: ubuntu-latest
    steps:
      # The page shows the source.
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: shard-*
          path: shards
      - id: claimcheck
        uses: OWNER/claimcheck@COMMIT
        with:
          command: report
          arguments: shards/*/result.json --min-score 80
      - if: ${{ !cancelled() && steps.claimcheck.outputs.folder }}
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: mutation
          path: ${{ steps.claimcheck.outputs.folder }}
