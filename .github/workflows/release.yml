name: Release

on:
  push:
    tags: ["v*.*.*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install build && python -m build
      - name: The wheel runs, and has the tag's version
        working-directory: dist
        run: |
          pip install ./*.whl
          test "$(mcp-lockstep --version)" = "mcp-lockstep ${GITHUB_REF_NAME#v}"
          mcp-lockstep check --fixture modern
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  # Only this job can sign and publish, and it runs none of the project's code.
  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: pypi
    permissions:
      contents: read
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: dist/*
      - uses: pypa/gh-action-pypi-publish@release/v1
