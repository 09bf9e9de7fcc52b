name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          # The latest patch, as for a release. go.mod would give the first.
          go-version: "1.26"
          check-latest: true
          cache-dependency-path: "**/go.sum"
      - name: Cache the lab's programs
        uses: actions/cache@v4
        with:
          path: ~/.cache/rollout-gate-lab
          key: lab-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('test/**/go.mod') }}
      - run: .ci/run
      - name: Keep the lab's logs
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: lab-logs
          path: |
            test/_artifacts/**/*.log
            test/_artifacts/*/*.yaml
