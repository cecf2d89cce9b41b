name: Build the app

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # An app that is built on an older Linux also runs on newer ones.
          - system: ubuntu-24.04
            display: xvfb-run --auto-servernum
          # These runners have no graphics driver to draw the 3D view with.
          - system: windows-latest
            leave-out: --no-3d
          - system: macos-latest
            leave-out: --no-3d
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - name: Install, with torch for the CPU only
        run: |
          . ./setup.sh xvfb xauth xdotool
          uv venv
          uv pip install --torch-backend cpu --editable . --group build
      - name: Build and archive
        run: uv run --no-sync python -m delivery.build
      - name: Self-test
        run: ${{ matrix.display }} uv run --no-sync python -m delivery.check ${{ matrix.leave-out }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist/VesselWall-*
          compression-level: 0
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Attach the archives
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --notes "See CHANGELOG.md."
          gh release upload "$GITHUB_REF_NAME" VesselWall-* --clobber
