# Both check the work that is about to be committed. See docs/hook.md.
- id: claimcheck
  name: claimcheck
  description: Check that the tests guard the change. pre-commit builds claimcheck from source.
  entry: claimcheck pr --base HEAD
  args: [--budget, 30s]
  # A Python hook would run with pre-commit's own environment active, in place of the project's.
  language: rust
  pass_filenames: false
  # pre-commit does not count a deleted file as a change, and a deleted test is one.
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
- id: claimcheck-installed
  name: claimcheck
  description: Check that the tests guard the change, with the claimcheck that is on the PATH.
  entry: claimcheck pr --base HEAD
  args: [--budget, 30s]
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
