name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.session }}, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        session: [tests]
        python: ["3.11", "3.12", "3.13", "3.14"]
        include:
          - { session: lint, python: "3.11" }
          - { session: interop, python: "3.13" }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: matrix.session == 'interop'
        uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: pip install nox
      - run: nox -s "$SESSION"
        env:
          SESSION: ${{ matrix.session }}

  action:
    name: The Action, on a broken fixture
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: broken
        uses: ./
        with:
          args: --fixture modern+ping-served
          fail-on: never
      - run: test "$READY $ERRORS" = "false 1"
        env:
          READY: ${{ steps.broken.outputs.ready }}
          ERRORS: ${{ steps.broken.outputs.errors }}
