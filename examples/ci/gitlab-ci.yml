# Add to .gitlab-ci.yml. Set the variables CLAIMCHECK_REPOSITORY and CLAIMCHECK_COMMIT: the address that you cloned
# claimcheck from, and what `git rev-parse HEAD` prints in that clone. Change the line that installs the project.
build-claimcheck:
  stage: build
  image: rust:1.95-bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_PIPELINE_SOURCE == "schedule"
  variables:
    GIT_STRATEGY: empty
  cache:
    key: claimcheck-$CLAIMCHECK_COMMIT
    paths: [.claimcheck]
  script:
    - cargo install --locked --git "$CLAIMCHECK_REPOSITORY" --rev "$CLAIMCHECK_COMMIT" --root .claimcheck claimcheck
  artifacts:
    paths: [.claimcheck/bin/claimcheck]
    expire_in: 1 day

.claimcheck:
  image: python:3.13-bookworm
  before_script:
    # Out of the checkout, where it would count as part of the change.
    - mv .claimcheck/bin/claimcheck /usr/local/bin/
    - pip install pytest --editable .

.claimcheck-reports:
  artifacts:
    when: always
    expose_as: claimcheck
    paths: [claimcheck.html]
    reports:
      junit: claimcheck.xml
      codequality: claimcheck-quality.json

claimcheck:
  extends: [.claimcheck, .claimcheck-reports]
  needs: [build-claimcheck]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - claimcheck pr --html claimcheck.html --junit claimcheck.xml --codequality claimcheck-quality.json

mutation-shard:
  extends: .claimcheck
  needs: [build-claimcheck]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  parallel: 4
  script:
    - claimcheck mutate --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --json > "shard-$CI_NODE_INDEX.json"
  artifacts:
    paths: [shard-*.json]

mutation:
  extends: [.claimcheck, .claimcheck-reports]
  needs: [build-claimcheck, mutation-shard]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - claimcheck report shard-*.json --min-score 80 --html claimcheck.html --junit claimcheck.xml --codequality claimcheck-quality.json
