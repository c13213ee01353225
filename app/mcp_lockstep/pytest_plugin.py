"""The pytest plugin. pytest loads it on every run, so it imports the rest only on demand."""

import contextlib
import shlex
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from mcp_lockstep.pytest_rules import RuleOutcome
    from mcp_lockstep.serving import Served

_MARKER = (
    "mcp_server(*fixtures, faults=None, transport='http'): run a test that uses the mcp_server "
    "fixture on each of these fixtures, and on each fault whose name matches one of the globs"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mcp-lockstep", "one test for each MCP rule (mcp-lockstep)")
    group.addoption("--mcp-stdio", metavar="CMD", help="check the stdio server that CMD starts")
    group.addoption("--mcp-http", metavar="URL", help="check the server at URL")
    group.addoption("--mcp-args", metavar="ARGS", help="other options of `mcp-lockstep check`")
    group.addoption(
        "--mcp-fail-on",
        choices=("error", "warning"),
        default="error",
        help="the least severity that fails a rule's test (default: error)",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session) and (arguments := _check_arguments(collector.config)):
        from mcp_lockstep.pytest_rules import Rules

        name = "mcp-lockstep"
        report.result.append(
            Rules.from_parent(collector, name=name, nodeid=name, arguments=arguments)
        )
    return report


def _check_arguments(config: pytest.Config) -> list[str]:
    """What pytest's command line has for `mcp-lockstep check`."""
    try:
        others = shlex.split(config.option.mcp_args or "")
    except ValueError as error:
        raise pytest.UsageError(f"--mcp-args: {error}") from None
    if any(word.partition("=")[0] == "--fail-on" for word in others):
        raise pytest.UsageError("--mcp-args: in place of --fail-on, give pytest --mcp-fail-on")
    named = {"--stdio": config.option.mcp_stdio, "--http": config.option.mcp_http}
    return [*(f"{name}={value}" for name, value in named.items() if value), *others]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_mcp_choice" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("mcp_server")
        choices = _choices(*mark.args, **mark.kwargs) if mark else _choices()
        metafunc.parametrize("_mcp_choice", choices, ids=["-".join(each) for each in choices])
    if "_mcp_rule_id" in metafunc.fixturenames:
        from mcp_lockstep.pytest_rules import rule_names

        metafunc.parametrize("_mcp_rule_id", list(rule_names()), ids=list(rule_names().values()))


def _choices(
    *fixtures: str, faults: str | list[str] | None = None, transport: str | list[str] = "http"
) -> list[tuple[str, str]]:
    transports = [transport] if isinstance(transport, str) else transport
    if not set(transports) <= {"stdio", "http"}:
        raise pytest.UsageError("mcp_server: transport takes 'stdio', 'http' or a list of both")
    if faults is None:
        return [
            (name, each) for name in fixtures or ("modern", "legacy", "dual") for each in transports
        ]
    from fnmatch import fnmatchcase

    from lockstep_servers.fixtures import declarations

    globs = [faults] if isinstance(faults, str) else faults
    library = [each for each in declarations().values() if each.kind == "fault"]
    for glob in globs:
        if not any(fnmatchcase(fault.name, glob) for fault in library):
            raise pytest.UsageError(f"mcp_server: no fault matches {glob!r}")
    return [
        (f"{base}+{fault.name}", each)
        for fault in library
        if any(fnmatchcase(fault.name, glob) for glob in globs)
        for base in fixtures or (fault.base,)
        for each in transports
        if each in fault.transports
    ]


@pytest.fixture
def mcp_serve() -> Iterator[Callable[..., "Served"]]:
    """Starts a fixture by name, as `mcp_serve("dual+sse-replies")`, until the test ends."""
    from mcp_lockstep.serving import serve

    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **keywords: stack.enter_context(serve(*arguments, **keywords))


@pytest.fixture
def mcp_server(_mcp_choice: tuple[str, str], mcp_serve: Callable[..., "Served"]) -> "Served":
    """A running fixture: each era in turn, or what the `mcp_server` mark names."""
    return mcp_serve(*_mcp_choice)


@pytest.fixture(scope="session")
def mcp_options() -> dict[str, Any]:
    """Keywords of `mcp_lockstep.check` for `mcp_rule`. Define your own to give some."""
    return {}


@pytest.fixture
def mcp_rule(
    _mcp_rule_id: str, mcp_target: Any, mcp_options: dict[str, Any], request: pytest.FixtureRequest
) -> "RuleOutcome":
    """Each rule in turn, as your `mcp_target` fixture did on it. Call its `verify()`."""
    from mcp_lockstep.api import check
    from mcp_lockstep.pytest_rules import RuleOutcome, rule_names, shared_report

    # The tests that differ only in their rule share one run.
    key = request.node.nodeid.replace(rule_names()[_mcp_rule_id], "")
    report = shared_report(request.config, key, lambda: check(mcp_target, **mcp_options))
    return RuleOutcome(_mcp_rule_id, report, request.config.option.mcp_fail_on)
