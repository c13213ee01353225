"""`nox` lints and tests; `nox -s interop` and `nox -s bench` also need Node 20+ and npm."""

import sys

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"

# A few tests are long, so a worker that is free takes over what is queued behind one.
PYTEST = ("pytest", "-q", "-n", "auto", "--dist", "worksteal")


@nox.session
def lint(session: nox.Session) -> None:
    session.install("-e", ".[lint,test]")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def tests(session: nox.Session) -> None:
    session.install("-e", ".[test]")
    session.run(*PYTEST, *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    """Write the generated reference pages."""
    session.install("-e", ".")
    session.run("python", "docs/generate.py")


@nox.session
def fuzz(session: nox.Session) -> None:
    """Coverage-guided fuzzing of our own code. Arguments go to libFuzzer."""
    session.install("-e", ".[test]", "atheris")
    session.run("python", "-m", "tests.fuzz.run", *(session.posargs or ["-max_total_time=300"]))


def install_zoo(session: nox.Session) -> None:
    session.run(sys.executable, "tests/zoo/zoo", "install", external=True)


@nox.session
def interop(session: nox.Session) -> None:
    """Run against real SDK servers, real clients and the official conformance suite."""
    session.install("-e", ".[test]")
    install_zoo(session)
    session.run(*PYTEST, "tests/interop", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Measure each command beside its peers."""
    session.install(".[test]")
    install_zoo(session)
    session.run("python", "-m", "tests.bench", *session.posargs)
