# One build of release.toml, for release.yml. A hosted job ends at six hours, so the build stops at
# five and hands its work and caches to the next job. Then a fresh runner tests the wheel again.
name: wheel

on:
  workflow_call:
    inputs:
      name:
        description: A name from `doit release --list`
        type: string
        required: true
      runner:
        description: The label of the machines to use
        type: string
        default: windows-2022

permissions: {}

defaults:
  run:
    shell: bash

env:
  NAME: ${{ inputs.name }}
  WINWHEELS_WORK: C:\ww
  WINWHEELS_CACHE: C:\wc

jobs:
  first:
    name: Build
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 360
    permissions:
      contents: read
    outputs: &outputs
      unfinished: ${{ steps.build.outputs.unfinished }}
    steps: &steps
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # An artifact, because GitHub's cache is not shared between tags and may drop an entry.
      - if: github.job != 'first'
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: state-${{ inputs.name }}
      - name: Unpack the work so far
        if: github.job != 'first'
        run: |
          zstd -dc state.tar.zst | tar -x -C /c
          rm state.tar.zst
      - id: build
        name: Build until the deadline
        run: |
          code=0
          ./doitw.cmd release "$NAME" --deadline 5h || code=$?
          [ "$code" = 75 ] || exit "$code"
          tar -c --format=posix -C /c ww wc | zstd -T0 -o state.tar.zst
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
          path: C:/ww/*/logs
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
    timeout-minutes: 360
    permissions:
      contents: read
    steps: *steps

  retest:
    name: Test on a second runner
    needs: [first, second, third, fourth]
    if: ${{ !failure() && !cancelled() }}
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: built-${{ inputs.name }}
          path: artifacts
      - run: ./doitw.cmd release "$NAME" --retest
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: tested-${{ inputs.name }}
          path: artifacts
          compression-level: 0
          overwrite: true
