"""The Action's first step: install mcp-lockstep where it disturbs nothing in the job."""

import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path


def requirement(version: str) -> str:
    """The release that was asked for, or else the checkout that this script is in."""
    if not version:
        return str(Path(__file__).resolve().parents[2])
    if version == "latest":
        return "mcp-lockstep"
    if not re.fullmatch(r"v?\d[\w.*]*", version):
        sys.exit("The version input takes a release, such as 0.1.0, or latest.")
    return f"mcp-lockstep=={version.removeprefix('v')}"


def main() -> None:
    wanted = requirement(os.environ.get("INPUT_VERSION", "").strip())
    folder = Path(tempfile.mkdtemp(prefix="mcp-lockstep-", dir=os.environ["RUNNER_TEMP"]))
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    subprocess.run([python, "-m", "pip", "install", "--quiet", wanted], check=True)
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
        outputs.write(f"python={python}\n")


if __name__ == "__main__":
    main()
