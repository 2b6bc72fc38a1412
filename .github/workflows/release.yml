# A tag builds every wheel of release.toml, and publishes those that pass on two runners.
# Started by hand on a branch, it does all but publish. docs/releasing.md has the rest.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:
  workflow_call: # from a repository that has only its own recipes and release.toml
    inputs:
      upload-to:
        description: An index to upload the wheels to as well, as pypi, testpypi or its upload URL
        type: string
        default: ""
      upload-user:
        description: The user name for that index
        type: string
        default: __token__
    secrets:
      upload-token:
        description: The token or the password for that index
      sign-command:
        description: The value of WINWHEELS_SIGN
      sign-certificate:
        description: A file in base64, which that command finds at {env:CERTIFICATE}

permissions: {}

concurrency:
  group: winwheels-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: false

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: List the builds
    runs-on: windows-2022
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - &winwheels
        name: Take winwheels from the commit that this workflow is from
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .winwheels
          persist-credentials: false
      - id: list
        run: |
          matrix=$(.winwheels/doitw.cmd release --matrix | tr -d '\r\n')
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  wheel:
    name: ${{ matrix.name }}
    needs: plan
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    # The newer `$/` form is one that actionlint does not take.
    uses: ./.github/workflows/wheel.yml # zizmor: ignore[self-repository]
    with:
      name: ${{ matrix.name }}
      host: ${{ matrix.host }}
      runner: ${{ matrix.runner }}
      test-runner: ${{ matrix.test_runner }}
    secrets:
      sign-command: ${{ secrets.sign-command }}
      sign-certificate: ${{ secrets.sign-certificate }}

  collect:
    name: Collect what passed
    needs: [plan, wheel]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: windows-2022
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      index: index-${{ github.run_attempt }}
      incomplete: ${{ steps.collect.outputs.incomplete }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: mkdir -p .git/info && echo '/*' >> .git/info/exclude # as in wheel.yml
      - *winwheels
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: tested-*
          path: arrived
      # The index is made anew from the releases, so it drops one that was deleted.
      - name: Download the checksums of earlier releases, and the last wheel of each kind
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          OURS: >-
            .[] | select((.draft | not) and any(.assets[]; .name == "SHA256SUMS"))
            | .tag_name | select(test("^v[^/]*$"))
        run: |
          mkdir earlier last
          declare -A seen
          gh api --paginate 'repos/{owner}/{repo}/releases' --jq "$OURS" > tags.txt
          while read -r tag; do
            gh release download "$tag" --dir "earlier/$tag" --pattern SHA256SUMS --pattern '*.whl.metadata'
            mapfile -t wheels < <(grep -o '[^ *]*\.whl$' "earlier/$tag/SHA256SUMS")
            for wheel in "${wheels[@]}"; do
              kind=$(sed -E 's/-[^-+]+//' <<< "$wheel") # its name without the version's number
              [ -z "${seen[$kind]:-}" ] || continue
              seen[$kind]=yes
              gh release download "$tag" --dir last --pattern "$wheel" --pattern "${wheel%.whl}.manifest.json"
            done
          done < tags.txt
      # This job fails only if no wheel is left, so that the others are published.
      - id: collect
        name: Write the checksums and the index
        run: |
          assets=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          .winwheels/doitw.cmd release --collect arrived --compare last --earlier earlier --base-url "$assets" > table.txt ||
            echo incomplete=yes >> "$GITHUB_OUTPUT"
          { echo '```text'; cat table.txt; echo '```'; } | tee artifacts/NOTES.md "$GITHUB_STEP_SUMMARY"
          cd artifacts && sha256sum --check --strict SHA256SUMS
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: release
          path: artifacts
          compression-level: 0
          overwrite: true
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          name: index-${{ github.run_attempt }}
          path: artifacts/simple

  incomplete:
    name: Not every wheel was collected
    needs: collect
    if: ${{ !cancelled() && needs.collect.outputs.incomplete }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - run: |
          echo "::error::The summary of this run says which wheels were left out, and why."
          exit 1

  # The jobs that may write run none of the repository's code.
  publish:
    name: Publish the wheels
    needs: collect
    if: ${{ !cancelled() && needs.collect.result == 'success' && github.ref_type == 'tag' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # to make the release
      id-token: write # by which Sigstore knows this run
      attestations: write # to store the signed provenance
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
      - run: sha256sum --check --strict SHA256SUMS
      # A private repository has attestations only with GitHub Enterprise Cloud.
      - name: Sign the provenance of the wheels and of their records
        if: ${{ !github.event.repository.private }}
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-checksums: SHA256SUMS
      - name: Upload what SHA256SUMS lists
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mapfile -t files < <(cut -c 67- SHA256SUMS)
          if gh release view "$GITHUB_REF_NAME" > /dev/null; then
            gh release upload "$GITHUB_REF_NAME" --clobber SHA256SUMS "${files[@]}"
            gh release edit "$GITHUB_REF_NAME" --notes-file NOTES.md
          else
            gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file NOTES.md SHA256SUMS "${files[@]}"
          fi

  index:
    name: Publish the index
    needs: [collect, publish]
    if: ${{ !cancelled() && needs.publish.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: github-pages
    permissions:
      pages: write # to deploy the index
      id-token: write # by which Pages knows this run
    steps:
      - uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
        with:
          artifact_name: ${{ needs.collect.outputs.index }}

  upload:
    name: Upload the wheels to ${{ inputs.upload-to }}
    needs: publish
    if: ${{ !cancelled() && needs.publish.result == 'success' && inputs.upload-to }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    environment: upload # where a repository can ask for an approval first
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
      # With a token, because PyPI's trusted publishing does not take a reusable workflow.
      - name: Upload the wheels that SHA256SUMS lists
        env:
          INDEX: ${{ inputs.upload-to }}
          TWINE_USERNAME: ${{ inputs.upload-user }}
          TWINE_PASSWORD: ${{ secrets.upload-token }}
        run: | # zizmor: ignore[use-trusted-publishing]
          sha256sum --check --strict SHA256SUMS
          mapfile -t wheels < <(grep -o '[^ ]*\.whl$' SHA256SUMS)
          flag=--repository
          [[ $INDEX != *://* ]] || flag=--repository-url
          pipx run twine==7.0.0 upload --non-interactive "$flag" "$INDEX" "${wheels[@]}"
