name: test

on:
  push:
  pull_request:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm  # for the Wine that the tests are tried with
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run

  # The real Visual Studio, which no test can stand in for.
  windows:
    runs-on: windows-2022
    timeout-minutes: 45
    permissions:
      contents: read
    env:
      PYTHON: python
    strategy:
      fail-fast: false
      matrix:
        include:
          - command: test
          - command: build:tvm-ffi --toolchain msvc
          - command: build:tvm-ffi --toolchain clang-cl
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # The version that the suite is also run with under Wine, in place of the runner's newest.
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: .\doitw.cmd doctor
      - run: .\doitw.cmd $env:COMMAND.Split()
        env:
          COMMAND: ${{ matrix.command }}
      - if: failure()
        run: .\doitw.cmd report; Get-Content winwheels-report.md >> $env:GITHUB_STEP_SUMMARY
