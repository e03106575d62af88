name: faultseed
description: Mutation testing for Rust. Seeds faults in a workspace and reports those that its tests miss

inputs:
  command:
    description: >-
      `run` evaluates the faults on the changed lines of a pull request, and all faults for any other event.
      `merge` combines this workflow's shards. `comment` posts the report of the workflow run that triggered this one.
    default: run
  args:
    description: Additional arguments for the command, separated by spaces
    default: ""
  shard:
    description: For `run`, the shard k/n to evaluate, with k from 0
    default: ""
  working-directory:
    description: The workspace directory, relative to the repository root
    default: "."
  source:
    description: The source arguments for `cargo install`. They are not used if cargo-faultseed is on PATH
    default: "--version 0.1.0"

runs:
  using: composite
  steps:
    - id: plan
      name: Plan
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        DIRECTORY: ${{ inputs.working-directory }}
        SHARD: ${{ inputs.shard }}
        SOURCE: ${{ inputs.source }}
      run: |
        cd "$DIRECTORY"
        work="${PWD#"$GITHUB_WORKSPACE"}/target/faultseed"
        {
          echo "work=${work#/}"
          echo "shard=${SHARD%/*}"
          if [ "$COMMAND" != comment ] && [ -z "$SHARD$GITHUB_BASE_REF" ]; then echo "nightly=true"; fi
          if [ "$COMMAND" = run ]; then
            echo "build=$({ rustc -vV; cat Cargo.lock || true; } | git hash-object --stdin)"
          fi
          if ! command -v cargo-faultseed > /dev/null; then
            cd "$GITHUB_ACTION_PATH"
            # In faultseed's own repository, the tool is built from the sources beside this file.
            if [ -d crates/cargo-faultseed ]; then
              SOURCE=$(find Cargo.lock crates -type f | sort | xargs cat | git hash-object --stdin)
            fi
            echo "tool=$(echo "$SOURCE" | git hash-object --stdin)"
          fi
        } >> "$GITHUB_OUTPUT"

    - id: tool
      if: steps.plan.outputs.tool
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/faultseed-tool
        key: faultseed-tool-${{ runner.os }}-${{ runner.arch }}-${{ steps.plan.outputs.tool }}
    - name: Install cargo-faultseed
      if: steps.plan.outputs.tool && steps.tool.outputs.cache-hit != 'true'
      shell: bash
      env:
        SOURCE: ${{ inputs.source }}
      run: |
        read -ra source <<< "$SOURCE"
        if [ -d "$GITHUB_ACTION_PATH/crates/cargo-faultseed" ]; then
          source=(--path "$GITHUB_ACTION_PATH/crates/cargo-faultseed")
        fi
        # Runs outside the project, whose pinned toolchain may be too old to build cargo-faultseed.
        cd "$RUNNER_TEMP"
        cargo install --locked --root faultseed-tool --target-dir faultseed-build "${source[@]}" cargo-faultseed
    - if: steps.plan.outputs.tool && steps.tool.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/faultseed-tool
        key: ${{ steps.tool.outputs.cache-primary-key }}

    - id: nightly
      name: Restore the last nightly run and the history
      if: inputs.command != 'comment'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.work }}/nightly
        key: faultseed-nightly-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: faultseed-nightly-
    - id: build
      name: Restore the built dependencies
      if: inputs.command == 'run'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.work }}/build
        key: faultseed-build-${{ runner.os }}-${{ steps.plan.outputs.build }}
    - id: verdicts
      name: Restore the verdicts
      if: inputs.command == 'run'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.work }}/cache
        key: faultseed-verdicts-${{ runner.os }}-${{ steps.plan.outputs.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          faultseed-verdicts-${{ runner.os }}-${{ steps.plan.outputs.shard }}-
          faultseed-verdicts-${{ runner.os }}-
    - if: inputs.command == 'merge'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: faultseed-shard-*
        merge-multiple: true
        path: ${{ steps.plan.outputs.work }}/shards
    - if: inputs.command == 'comment'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: faultseed-report
        merge-multiple: true
        path: ${{ runner.temp }}/faultseed-report
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ github.token }}

    - name: Run faultseed
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
        ARGS: ${{ inputs.args }}
        SHARD: ${{ inputs.shard }}
        NIGHTLY: ${{ steps.plan.outputs.nightly }}
        GITHUB_TOKEN: ${{ inputs.command == 'comment' && github.token || '' }}
      run: |
        export PATH="$PATH:$RUNNER_TEMP/faultseed-tool/bin" CARGO_TARGET_DIR="$PWD/target"
        work=target/faultseed
        if [ "$COMMAND" = comment ]; then
          set -- "$RUNNER_TEMP/faultseed-report/run.json"
          if [ ! -f "$1" ]; then echo "The run wrote no report, so there is nothing to post."; exit 0; fi
        elif [ "$COMMAND" = merge ]; then
          set -- "$work"/shards/*.json --output "$work/report"
        elif [ -n "$GITHUB_BASE_REF" ]; then
          set -- --since "origin/$GITHUB_BASE_REF"
          if [ -f "$work/nightly/run.json" ]; then set -- "$@" --base "$work/nightly"; fi
        else
          # The seed gives each nightly run a new fault order, which all of its shards share.
          set -- --seed "$GITHUB_RUN_ID"
        fi
        if [ "$COMMAND" != comment ] && [ -z "$GITHUB_BASE_REF" ]; then set -- "$@" --history "$work/nightly/history.json"; fi
        if [ -n "$SHARD" ]; then set -- "$@" --shard "$SHARD"; fi
        read -ra extra_args <<< "$ARGS"
        status=0
        cargo-faultseed "$COMMAND" "$@" "${extra_args[@]}" || status=$?

        if [ -n "$SHARD" ] && [ -f "$work/report/run.json" ]; then
          mkdir -p "$work/shards"
          cp "$work/report/run.json" "$work/shards/${SHARD%/*}.json"
        elif [ -n "$NIGHTLY" ] && [ -f "$work/nightly/history.json" ] && [ -f "$work/report/run.json" ]; then
          cp "$work/report/run.json" "$work/nightly/"
          cp "$work/nightly/history.json" "$work/report/"
          cargo-faultseed report "$work/report" --format badge --output "$work/report/badge.svg"
        fi
        exit "$status"

    # These steps also run after a failed gate. A pull request saves no cache, as it would shadow later nightly caches.
    - if: ${{ !cancelled() && inputs.command != 'comment' }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.shard && format('faultseed-shard-{0}', steps.plan.outputs.shard) || 'faultseed-report' }}
        path: ${{ steps.plan.outputs.work }}/${{ inputs.shard && 'shards' || 'report' }}
        overwrite: true
    - if: ${{ !cancelled() && steps.plan.outputs.nightly }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.work }}/nightly
        key: ${{ steps.nightly.outputs.cache-primary-key }}
    - if: ${{ !cancelled() && inputs.command == 'run' && !github.base_ref }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.work }}/cache
        key: ${{ steps.verdicts.outputs.cache-primary-key }}
    - if: ${{ !cancelled() && inputs.command == 'run' && !github.base_ref && steps.build.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.plan.outputs.work }}/build
        key: ${{ steps.build.outputs.cache-primary-key }}
