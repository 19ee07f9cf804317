name: claimcheck
description: Checks that the tests in a pull request fail without its change, or finds faults that no test notices.
branding:
  icon: check-circle
  color: green

inputs:
  command:
    description: pr, mutate or report.
    default: pr
  arguments:
    description: More arguments, split into words as a shell would, with nothing expanded but file patterns for report.
    default: ""
  working-directory:
    description: The folder of the project.
    default: .
  python:
    description: The interpreter or virtual environment that has pytest and the project's dependencies.
    default: ""
  cache:
    description: Whether to keep results for the next run of this job, true or false.
    default: "true"

outputs:
  folder:
    description: Holds result.json, report.html, report.md, junit.xml and report.sarif.
    value: ${{ steps.check.outputs.folder }}
  sarif:
    description: The path of report.sarif, for upload-sarif. Empty if the check could not run.
    value: ${{ steps.check.outputs.sarif }}

runs:
  using: composite
  steps:
    # hashFiles cannot see the action's own checkout, and a branch name is no version.
    - name: Identify this version of claimcheck
      id: version
      shell: bash
      run: |
        if [ "$RUNNER_OS" != Linux ]; then
          echo "::error::claimcheck's sandbox needs a Linux runner."
          exit 3
        fi
        cd "$GITHUB_ACTION_PATH"
        digest=$({ getconf GNU_LIBC_VERSION; find Cargo.toml Cargo.lock src runner policies -type f -print0 \
          | LC_ALL=C sort -z | xargs -0 sha256sum; } | sha256sum | cut -c1-32)
        echo "key=claimcheck-$RUNNER_ARCH-$digest" >> "$GITHUB_OUTPUT"
        echo "root=$RUNNER_TEMP/claimcheck-$digest" >> "$GITHUB_OUTPUT"

    - name: Restore claimcheck
      id: cache
      uses: actions/cache/restore@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        key: ${{ steps.version.outputs.key }}
        path: ${{ steps.version.outputs.root }}

    # From the action's folder, so that the project's .cargo and rust-toolchain files have no say.
    - name: Build claimcheck
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        ROOT: ${{ steps.version.outputs.root }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        present=$(rustc --version 2>/dev/null | cut -d' ' -f2) || true
        if ! printf '%s\n' "$needed" "$present" | sort --check=quiet --version-sort; then
          if ! command -v rustup >/dev/null; then
            echo "::error::Building claimcheck needs rustup, or Rust $needed or later."
            exit 3
          fi
          rustup toolchain install "$needed" --profile minimal --no-self-update
          export RUSTUP_TOOLCHAIN="$needed"
        fi
        cargo install --locked --path . --root "$ROOT" --target-dir "$RUNNER_TEMP/claimcheck-build"

    # Saved now, because a cache's own last step is skipped when the check fails the job.
    - name: Save claimcheck
      if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        key: ${{ steps.version.outputs.key }}
        path: ${{ steps.version.outputs.root }}

    # Each job of a matrix has results of its own, and so has each branch.
    - name: Name this job's results
      id: results
      if: inputs.cache == 'true' && inputs.command != 'report'
      shell: bash
      env:
        VERSION: ${{ steps.version.outputs.key }}
        JOB: ${{ toJSON(inputs) }} ${{ toJSON(matrix) }}
      run: |
        job=$(printf '%s\0' "$VERSION" "$GITHUB_WORKFLOW" "$GITHUB_JOB" "$JOB" "$GITHUB_REF" | sha256sum | cut -c1-32)
        echo "prefix=claimcheck-results-$job-" >> "$GITHUB_OUTPUT"
        echo "key=claimcheck-results-$job-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_OUTPUT"
        echo "folder=$RUNNER_TEMP/claimcheck-results-$job" >> "$GITHUB_OUTPUT"

    - name: Restore the last run's results
      if: steps.results.outputs.folder
      uses: actions/cache/restore@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        key: ${{ steps.results.outputs.key }}
        restore-keys: ${{ steps.results.outputs.prefix }}
        path: ${{ steps.results.outputs.folder }}

    - name: Run claimcheck
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ROOT: ${{ steps.version.outputs.root }}
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        PYTHON: ${{ inputs.python }}
        RESULTS: ${{ steps.results.outputs.folder }}
      run: |
        case "$COMMAND" in
          pr | mutate | report) ;;
          *) echo "::error::The input 'command' must be pr, mutate or report."; exit 2 ;;
        esac
        folder=$(mktemp -d "$RUNNER_TEMP/claimcheck-report-XXXXXX")
        echo "folder=$folder" >> "$GITHUB_OUTPUT"

        words=$(mktemp -p "$RUNNER_TEMP")
        xargs --no-run-if-empty printf '%s\0' <<< "$ARGUMENTS" > "$words" || exit 2
        arguments=()
        if [ -n "$RESULTS" ]; then
          arguments+=("--cache-dir=$RESULTS")
        fi
        while IFS= read -r -d '' word; do
          if [ "$COMMAND" = report ] && matches=$(compgen -G "$word"); then
            mapfile -t -O "${#arguments[@]}" arguments <<< "$matches"
          else
            arguments+=("$word")
          fi
        done < "$words"

        status=0
        "$ROOT/bin/claimcheck" "$COMMAND" ${PYTHON:+"--python=$PYTHON"} --json --html "$folder/report.html" \
          --markdown "$folder/report.md" --junit "$folder/junit.xml" --sarif "$folder/report.sarif" \
          "${arguments[@]}" > "$folder/result.json" || status=$?
        # An upload closes every alert that it lacks, so a check that judged nothing must not be uploaded.
        if [ "$status" -le 1 ]; then
          echo "sarif=$folder/report.sarif" >> "$GITHUB_OUTPUT"
        fi
        # The same result for people, in the log. A shard alone is not a result.
        GITHUB_ACTIONS=false CLICOLOR_FORCE=1 "$ROOT/bin/claimcheck" report "$folder/result.json" 2>/dev/null || true
        exit "$status"

    # Also after a finding, and after a cancelled run, which the next one then resumes.
    - name: Save the results
      if: always() && steps.results.outputs.folder
      uses: actions/cache/save@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        key: ${{ steps.results.outputs.key }}
        path: ${{ steps.results.outputs.folder }}
