"""The Action's second step. Inputs come by the environment, so no shell ever reads them."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def arguments() -> list[str]:
    command = given("command") or "check"
    if command not in ("check", "diff"):
        raise ValueError("the command input takes check or diff")
    names = ["stdio", "http", "start", "fail-on", "baseline", *["time"] * (command == "diff")]
    words = [command, *(f"--{name}={given(name)}" for name in names if given(name))]
    words += [f"--header={line}" for line in given("headers").splitlines() if line.strip()]
    if given("sarif"):
        words.append(f"--emit=sarif:{given('sarif')}")
    return words + shlex.split(given("args"))


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


def run(*emits: str) -> int:
    try:
        words = [*arguments(), *emits]
    except ValueError as error:
        print(f"Error: cannot read the inputs: {error}", file=sys.stderr)
        return 2
    # The server inherits this environment, and has no need of the inputs.
    env = {name: value for name, value in os.environ.items() if not name.startswith("INPUT_")}
    return subprocess.call([sys.executable, "-P", "-m", "mcp_lockstep", *words], env=env)


def outputs(report: Path) -> dict[str, object]:
    if not report.exists():
        return {"ready": "false"}
    result = json.loads(report.read_bytes())
    return {
        "ready": json.dumps(result["ready"]),
        "verdict": result["verdict"],
        "errors": result["summary"]["errors"],
        "warnings": result["summary"]["warnings"],
        "report": report,
    }


def main() -> int:
    folder = Path(tempfile.mkdtemp(prefix="mcp-report-", dir=os.environ["RUNNER_TEMP"]))
    report, summary = folder / "report.json", folder / "summary.md"
    code = run(f"--emit=json:{report}", f"--emit=markdown:{summary}")
    append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs(report).items()))
    if summary.exists() and given("step-summary").lower() != "false":
        append("GITHUB_STEP_SUMMARY", summary.read_text(encoding="utf-8"))
    return code


if __name__ == "__main__":
    sys.exit(main())
