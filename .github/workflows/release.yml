name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

jobs:
  names:
    name: Check the version
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      image: ${{ steps.names.outputs.image }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Require the tag, the crate and the changelog to agree
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          if ! grep -qxF "version = \"$version\"" Cargo.toml || ! grep -qxF "## $version" CHANGELOG.md; then
            echo "::error::Cargo.toml and CHANGELOG.md must both have version $version."
            exit 1
          fi
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  ci:
    name: CI
    needs: names
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yml # zizmor: ignore[self-repository] actionlint refuses the newer form.
    secrets:
      AUDIT_TERMS: ${{ secrets.AUDIT_TERMS }}

  image:
    name: Image (${{ matrix.architecture }})
    needs: [names, ci]
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write # To push the image.
    env:
      IMAGE: ${{ needs.names.outputs.image }}:${{ needs.names.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      # The MCP registry reads the second label as proof that the image belongs to the entry.
      - name: Build
        run: |
          docker build --tag "$IMAGE" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "io.modelcontextprotocol.server.name=io.github.$GITHUB_REPOSITORY" .
      - run: tests/container
      - name: Push
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$IMAGE"

  publish:
    name: Publish
    needs: [names, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # To create the release.
      packages: write # To join the two images under one tag.
    env:
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with:
          pattern: packages-*
          path: artifacts
      - name: Gather the files
        run: |
          mkdir dist
          cp artifacts/*/*.whl artifacts/*/*.tar.gz artifacts/packages-X64/*.crate dist
          jq '.name = "io.github.\(env.GITHUB_REPOSITORY)"
            | .version = env.VERSION
            | .repository.url = "\(env.GITHUB_SERVER_URL)/\(env.GITHUB_REPOSITORY)"
            | .packages[0].identifier = "\(env.IMAGE):\(env.VERSION)"' server.json > dist/server.json
          (cd dist && sha256sum -- *) > SHA256SUMS
          awk '/^## / { inside = ($2 == ENVIRON["VERSION"]); next } inside' CHANGELOG.md > notes.md
      - name: Tag the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" --tag "$IMAGE:latest" \
            "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Create the release
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/* SHA256SUMS
