name: mcp-lockstep
description: Check or fuzz an MCP server against revision 2026-07-28.
branding:
  icon: check-square
  color: green

inputs:
  command:
    description: "`check` or `diff`."
    default: check
  stdio:
    description: The command that starts a stdio server. Give this or `http`.
  http:
    description: The URL of a Streamable HTTP server.
  start:
    description: With `http`, the command that launches the server.
  headers:
    description: "With `http`, headers to send, one `Name: value` a line."
  fail-on:
    description: "`error`, `warning` or `never`."
    default: error
  baseline:
    description: A baseline file. Only findings that are not in it fail the step.
  time:
    description: For `diff`, how many seconds to search.
  sarif:
    description: A file to write SARIF to, for code scanning.
  step-summary:
    description: Whether to add the report to the job's summary.
    default: "true"
  args:
    description: More options for the command, quoted as in a shell.
  working-directory:
    description: The folder to run in.
    default: .
  version:
    description: A release of mcp-lockstep to run, in place of the one at this action's ref.

outputs:
  ready:
    description: "`true` if the run was complete and found no error, otherwise `false`."
    value: ${{ steps.run.outputs.ready }}
  verdict:
    description: "`ready`, `not-ready`, `unreachable` or `incomplete`."
    value: ${{ steps.run.outputs.verdict }}
  errors:
    description: How many errors were found.
    value: ${{ steps.run.outputs.errors }}
  warnings:
    description: How many warnings were found.
    value: ${{ steps.run.outputs.warnings }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    # The job's own Python stays as it is, since the server may need it.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_VERSION: ${{ inputs.version }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/.github/action/install.py"'
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_STDIO: ${{ inputs.stdio }}
        INPUT_HTTP: ${{ inputs.http }}
        INPUT_START: ${{ inputs.start }}
        INPUT_HEADERS: ${{ inputs.headers }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_TIME: ${{ inputs.time }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_STEP_SUMMARY: ${{ inputs.step-summary }}
        INPUT_ARGS: ${{ inputs.args }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/.github/action/run.py"'
