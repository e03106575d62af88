# Evaluates the faults on the changed lines of each merge request or branch, and all faults in scheduled pipelines.
# For the comment, put an access token with the scope `api` in a masked CI/CD variable FAULTSEED_TOKEN.
# To fail on a new miss, add `--max-new-missed 0` to the run in `faultseed-change`.
#
# A schedule on the default branch runs the project's other jobs too, including deployments. To run only these jobs,
# push this file to the default branch, create a branch with a pipeline of its own, and schedule that branch:
#
#   git switch --orphan faultseed-nightly
#   echo 'include: { project: $CI_PROJECT_PATH, file: .gitlab/faultseed.yml }' > .gitlab-ci.yml
#   echo 'faultseed-commit: { stage: test }' >> .gitlab-ci.yml
#   git add .gitlab-ci.yml && git commit -m "Schedule faultseed" && git push origin faultseed-nightly && git switch -

.faultseed:
  # GitLab creates no pipeline for `.post` jobs alone, so these jobs only join pipelines that the project already has.
  # In another stage they could create a merge request pipeline without the project's jobs, and "Pipelines must
  # succeed" would then ignore those jobs. With `needs`, they still start at once.
  stage: .post
  image: rust:latest
  variables:
    FAULTSEED_DIRECTORY: "@DIRECTORY@"
    # The source arguments for `cargo install`. They are not used if cargo-faultseed is on PATH.
    FAULTSEED_SOURCE: "@SOURCE@"
    GIT_DEPTH: "0"
  before_script:
    - if [ -n "$FAULTSEED_COMMIT" ]; then git fetch -q origin "$CI_DEFAULT_BRANCH"; git checkout -q "$FAULTSEED_COMMIT"; fi
    - tool="$CI_PROJECT_DIR/target/faultseed-tool"
    - export PATH="$PATH:$tool/bin"
    # Runs outside the project, whose pinned toolchain may be too old to build cargo-faultseed.
    - command -v cargo-faultseed || (cd / && cargo install --locked --root "$tool" $FAULTSEED_SOURCE cargo-faultseed)
    - cd "$FAULTSEED_DIRECTORY"
    - export CARGO_TARGET_DIR="$PWD/target"
    - work=target/faultseed
    - status=0

.faultseed-caches:
  cache:
    - &faultseed-tool
      key: faultseed-tool-@VERSION@
      paths: [target/faultseed-tool]
      when: always
    # `faultseed-change` reads these two caches. Only the nightly jobs write them.
    - &faultseed-nightly
      key: faultseed-nightly
      paths: ["@WORK_DIRECTORY@/nightly"]
      unprotect: true
      policy: pull
    - &faultseed-work
      key: faultseed-work-1
      paths: ["@WORK_DIRECTORY@/cache", "@WORK_DIRECTORY@/build"]
      unprotect: true
      policy: pull

.faultseed-reports:
  script:
    - cargo-faultseed report "$work/report" --format junit --output "$work/report/junit.xml"
    - cargo-faultseed report "$work/report" --format code-quality --output "$work/report/code-quality.json"
    - cargo-faultseed report "$work/report" --format cobertura --output "$work/report/cobertura.xml"

faultseed-change:
  extends: .faultseed
  needs: []
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    # For projects that test their merge requests in branch pipelines.
    - if: &faultseed-on-branch $CI_PIPELINE_SOURCE != "schedule" && $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH && $CI_COMMIT_REF_PROTECTED != "true"
  cache: [*faultseed-tool, *faultseed-nightly, *faultseed-work]
  script:
    - since="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    # A branch pipeline does not know the target branch. Set FAULTSEED_TARGET_BRANCH if it is not the default branch.
    - branch="${FAULTSEED_TARGET_BRANCH:-$CI_DEFAULT_BRANCH}"
    - if [ -z "$since" ]; then since="origin/$branch"; git fetch -q origin "+refs/heads/$branch:refs/remotes/$since"; fi
    - set -- --since "$since"
    - if [ -f "$work/nightly/run.json" ]; then set -- "$@" --base "$work/nightly"; fi
    - cargo-faultseed run "$@" --workspace --budget 20m || status=$?
    - if [ ! -f "$work/report/run.json" ]; then exit "$status"; fi
    - !reference [.faultseed-reports, script]
    - exit "$status"
  artifacts: &faultseed-artifacts
    when: always
    paths: ["@WORK_DIRECTORY@/report"]
    reports:
      junit: "@WORK_DIRECTORY@/report/junit.xml"
      codequality: "@WORK_DIRECTORY@/report/code-quality.json"
      coverage_report:
        coverage_format: cobertura
        path: "@WORK_DIRECTORY@/report/cobertura.xml"

faultseed-comment:
  extends: .faultseed
  needs: [faultseed-change]
  resource_group: faultseed-comment-$CI_COMMIT_REF_SLUG
  rules:
    - if: $FAULTSEED_TOKEN == null || $FAULTSEED_TOKEN == ""
      when: never
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: always
    - if: $CI_OPEN_MERGE_REQUESTS == null || $CI_OPEN_MERGE_REQUESTS == ""
      when: never
    - if: *faultseed-on-branch
      when: always
  cache: [*faultseed-tool]
  script:
    - cargo-faultseed comment "$work/report"

# On the branch `faultseed-nightly`, resolves the commit of the default branch that the other jobs check out.
faultseed-commit:
  extends: .faultseed
  needs: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == "faultseed-nightly"
  before_script: []
  script:
    - git fetch -q origin "$CI_DEFAULT_BRANCH"
    - echo "FAULTSEED_COMMIT=$(git rev-parse FETCH_HEAD)" > faultseed.env
  artifacts:
    reports:
      dotenv: faultseed.env

faultseed-shard:
  extends: .faultseed
  needs: [{ job: faultseed-commit, optional: true }]
  parallel: @SHARDS@
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($CI_COMMIT_BRANCH == "faultseed-nightly" || $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH)
  cache:
    - *faultseed-tool
    - *faultseed-nightly
    - <<: *faultseed-work
      key: faultseed-work-$CI_NODE_INDEX
      policy: pull-push
      when: always
  script:
    - shard=$((${CI_NODE_INDEX:-1} - 1))
    # The seed gives each nightly run a new fault order, which all of its shards share.
    - set -- --shard "$shard/$CI_NODE_TOTAL" --seed "$CI_PIPELINE_ID" --history "$work/nightly/history.json"
    - cargo-faultseed run "$@" --workspace --budget 45m || status=$?
    - mkdir -p "$work/shards"
    - if [ -f "$work/report/run.json" ]; then cp "$work/report/run.json" "$work/shards/$shard.json"; fi
    - exit "$status"
  artifacts:
    when: always
    paths: ["@WORK_DIRECTORY@/shards"]
    expire_in: 1 day

faultseed-merge:
  extends: .faultseed
  needs: [faultseed-shard, { job: faultseed-commit, optional: true }]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && ($CI_COMMIT_BRANCH == "faultseed-nightly" || $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH)
      when: always
  cache:
    - *faultseed-tool
    - <<: *faultseed-nightly
      policy: pull-push
      when: always
  script:
    - cargo-faultseed merge "$work"/shards/*.json --output "$work/report" --history "$work/nightly/history.json" || status=$?
    - if [ ! -f "$work/report/run.json" ]; then exit "$status"; fi
    - !reference [.faultseed-reports, script]
    - cargo-faultseed report "$work/report" --format badge --output "$work/report/badge.svg"
    - cp "$work/nightly/history.json" "$work/report/" && cp "$work/report/run.json" "$work/nightly/"
    - exit "$status"
  artifacts: *faultseed-artifacts
