#!/bin/sh
# Runs the tests that need external programs and schemas, after installing those under target/ci-tools.
# It needs Linux and micromamba. Arguments go to the test binaries.
set -eu
cd "$(dirname "$0")/../../.."
# Under root, Gitea runs as `nobody`, who must be able to read this directory.
tools="${CI_TOOLS:-$PWD/target/ci-tools}"
if [ ! -d "$tools/env" ]; then
  micromamba create --yes --quiet --prefix "$tools/env" --channel conda-forge \
    act=0.2 actionlint=1.7 gitea=1.25 nodejs=26 rsync shellcheck zizmor=1.23
fi
export PATH="$tools/env/bin:$tools/npm/node_modules/.bin:$PATH" NODE_PATH="$tools/npm/node_modules"
if [ ! -d "$NODE_PATH" ]; then
  npm install --prefix "$tools/npm" --ignore-scripts --no-audit --no-fund --no-update-notifier \
    gitlab-ci-local@4.75 @microsoft/jest-sarif@1.0.0-beta.0 mutation-testing-report-schema@3
fi
cargo test --package faultseed-report --package cargo-faultseed --lib --test e2e ci:: -- --ignored "$@"
