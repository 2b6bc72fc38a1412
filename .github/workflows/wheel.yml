# One build of release.toml, for release.yml. A hosted job ends at six hours, so the build stops at
# five and hands its work and caches to the next job. Then a fresh Windows runner tests the wheel.
name: wheel

on:
  workflow_call:
    inputs:
      name:
        description: A name from `doit release --matrix`
        type: string
        required: true
      host:
        description: Where the build's toolchain runs, windows or linux
        type: string
        default: windows
      runner:
        description: The label of the machines that build
        type: string
        default: windows-2022
      test-runner:
        description: The label of the Windows machine that tests, if it is another
        type: string
        default: ""
    secrets:
      sign-command:
        description: The value of WINWHEELS_SIGN
      sign-certificate:
        description: A file in base64, which that command finds at {env:CERTIFICATE}

permissions: {}

defaults:
  run:
    shell: bash

env:
  NAME: ${{ inputs.name }}
  DOITW: ${{ inputs.host == 'linux' && '.winwheels/doitw' || '.winwheels/doitw.cmd' }}

jobs:
  first:
    name: Build
    runs-on: ${{ inputs.runner }}
    # Debian has the Wine that the smoke tests are tried with.
    container: &container ${{ inputs.host == 'linux' && 'python:3.11-bookworm' || '' }} # zizmor: ignore[unpinned-images]
    timeout-minutes: 360
    permissions:
      contents: read
    outputs: &outputs
      unfinished: ${{ steps.build.outputs.unfinished }}
    steps: &steps
      - id: machine
        name: Choose the folders, on the drive with the most free space
        run: |
          echo "started=$(date +%s)" >> "$GITHUB_OUTPUT"
          if [ "$RUNNER_OS" = Windows ]; then
            drive=$(pwsh -Command '(Get-PSDrive -PSProvider FileSystem -Name C, D -ErrorAction Ignore | Sort-Object Free)[-1].Name' | tr -d '\r')
            printf 'root=%s:\nshell-root=/%s\n' "$drive" "${drive,}" >> "$GITHUB_OUTPUT"
          else
            printf 'root=%s\nshell-root=%s\n' "$RUNNER_TEMP" "$RUNNER_TEMP" >> "$GITHUB_OUTPUT"
            apt-get update -q && apt-get install -qy --no-install-recommends zstd wine64-preloader osslsigncode
          fi
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # For a recipe that builds this checkout. A container's user does not own it, and what the
      # job adds to it must not make a tag's wheel a dev build.
      - &checkout
        name: Let git read the checkout, and ignore what is added to it
        run: |
          if [ "$RUNNER_OS" = Linux ]; then
            git config --global --add safe.directory "$GITHUB_WORKSPACE"
            git config --global --add safe.directory "$GITHUB_WORKSPACE/.git"
          fi
          mkdir -p .git/info && echo '/*' >> .git/info/exclude
      - &winwheels
        name: Take winwheels from the commit that this workflow is from
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .winwheels
          persist-credentials: false
      # An artifact, because GitHub's cache is not shared between tags and may drop an entry.
      - if: github.job != 'first'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: state-${{ inputs.name }}
      - name: Unpack the work so far
        if: github.job != 'first'
        env:
          ROOT: ${{ steps.machine.outputs.shell-root }}
        run: |
          zstd -dc state.tar.zst | tar -x -C "$ROOT"
          rm state.tar.zst
      - id: build
        name: Build until the deadline
        env:
          ROOT: ${{ steps.machine.outputs.shell-root }}
          STARTED: ${{ steps.machine.outputs.started }}
          WINWHEELS_WORK: ${{ steps.machine.outputs.root }}/ww
          WINWHEELS_CACHE: ${{ steps.machine.outputs.root }}/wc
          # The caller hands these over. An environment would make each job a deployment.
          WINWHEELS_SIGN: ${{ secrets.sign-command }} # zizmor: ignore[secrets-outside-env]
          ENCODED_KEY: ${{ secrets.sign-certificate }} # zizmor: ignore[secrets-outside-env]
        run: |
          export CERTIFICATE=$RUNNER_TEMP/certificate.p12
          trap 'rm -f "$CERTIFICATE"' EXIT
          base64 --decode --ignore-garbage <<< "$ENCODED_KEY" > "$CERTIFICATE"
          code=0 left=$((STARTED + 5 * 3600 - $(date +%s)))
          "$DOITW" release "$NAME" --deadline "${left}s" || code=$?
          [ "$code" != 0 ] || exit 0
          if [ "$code" != 75 ]; then
            "$DOITW" report --out "$WINWHEELS_WORK/report.md"
            exit "$code"
          fi
          tar -c --format=posix --exclude=wc/tools -C "$ROOT" ww wc | zstd -T0 -o state.tar.zst
          echo unfinished=yes >> "$GITHUB_OUTPUT"
      - if: steps.build.outputs.unfinished
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: state-${{ inputs.name }}
          path: state.tar.zst
          compression-level: 0
          retention-days: 3
          overwrite: true
      - if: ${{ !steps.build.outputs.unfinished }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: built-${{ inputs.name }}
          path: artifacts
          compression-level: 0
          overwrite: true
      - if: failure()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ inputs.name }}
          path: |
            ${{ steps.machine.outputs.root }}/ww/report.md
            ${{ steps.machine.outputs.root }}/ww/*/logs
          overwrite: true
      - name: Out of jobs
        if: steps.build.outputs.unfinished && github.job == 'fourth'
        run: |
          echo "::error::The build is unfinished. Re-run this job: it carries on from here."
          exit 1

  second:
    name: Carry on
    needs: first
    if: needs.first.outputs.unfinished
    runs-on: ${{ inputs.runner }}
    container: *container
    timeout-minutes: 360
    permissions:
      contents: read
    outputs: *outputs
    steps: *steps

  third:
    name: Carry on again
    needs: second
    if: needs.second.outputs.unfinished
    runs-on: ${{ inputs.runner }}
    container: *container
    timeout-minutes: 360
    permissions:
      contents: read
    outputs: *outputs
    steps: *steps

  fourth:
    name: Carry on once more
    needs: third
    if: needs.third.outputs.unfinished
    runs-on: ${{ inputs.runner }}
    container: *container
    timeout-minutes: 360
    permissions:
      contents: read
    steps: *steps

  retest:
    name: Test on a fresh Windows runner
    needs: [first, second, third, fourth]
    if: ${{ !failure() && !cancelled() }}
    runs-on: ${{ inputs.test-runner || inputs.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - *checkout
      - *winwheels
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: built-${{ inputs.name }}
          path: artifacts
      - run: .winwheels/doitw.cmd release "$NAME" --retest
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: tested-${{ inputs.name }}
          path: artifacts
          compression-level: 0
          overwrite: true
