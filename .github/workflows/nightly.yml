name: Nightly fuzz

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        server: [python-2.4.1, fastmcp-4.2.12, typescript-2.6.0, typescript-2.6.0-modern]
        transport: [stdio, http]
        shard: [1, 2]
    env:
      SERVER: ${{ matrix.server }}
      TRANSPORT: ${{ matrix.transport }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: pip install . && tests/zoo/zoo install "$SERVER"
      - uses: actions/cache/restore@v4
        with:
          path: nightly/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-
      # The SDKs have known faults, so only a run that cannot finish fails the job.
      - name: Fuzz
        run: |
          if [ "$TRANSPORT" = stdio ]; then
            target=(--stdio "tests/zoo/zoo stdio $SERVER")
          else
            target=(--http 8000 --start "tests/zoo/zoo http $SERVER 8000")
          fi
          mkdir -p nightly/reports
          mcp-lockstep diff "${target[@]}" --time 600 --jobs 2 --fail-on never \
            --seed "$GITHUB_RUN_NUMBER" --shard "$SHARD/2" \
            --allow-tool echo --allow-tool add --allow-tool route --allow-tool ask \
            --corpus "nightly/corpus/$SERVER/$TRANSPORT" \
            --emit "json:nightly/reports/$SERVER-$TRANSPORT-$SHARD.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.server }}-${{ matrix.transport }}-${{ matrix.shard }}
          path: nightly

  merge:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install .
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards
      - name: Gather the shards
        run: |
          mkdir nightly
          for shard in shards/*; do cp -R "$shard/." nightly; done
      - uses: actions/cache/save@v4
        with:
          path: nightly/corpus
          key: corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Merge the reports
        run: >-
          mcp-lockstep report nightly/reports --fail-on never
          --emit html:nightly/report.html --emit "markdown:$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: nightly
          path: nightly
