"""Fixture servers, a checker and a differential tester for MCP 2026-07-28.

Each name here is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_PUBLIC = {
    "mcp_lockstep.api": "Talking TargetLike check check_async",
    "mcp_lockstep.serving": "Served serve serve_async",
    "mcp_lockstep.targets.servers": "asgi http stdio",
    "mcp_lockstep.targets.fixtures": "fixture",
    "mcp_lockstep.targets.client_config": "from_config",
    "mcp_lockstep.report": "Style render",
    "mcp_lockstep.report.model": "Report",
    "mcp_lockstep.report.assemble": "exit_code",
    "mcp_lockstep.report.merge": "merge read_reports",
    "mcp_lockstep.baseline": "write_baseline",
    "mcp_lockstep.files": "FileError",
    "lockstep_checker.finding": "Finding RuleResult",
    "lockstep_checker.settings": "Tokens",
    "lockstep_checker.target": "Target TargetError",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}

if TYPE_CHECKING:
    from lockstep_checker.finding import Finding as Finding
    from lockstep_checker.finding import RuleResult as RuleResult
    from lockstep_checker.settings import Tokens as Tokens
    from lockstep_checker.target import Target as Target
    from lockstep_checker.target import TargetError as TargetError
    from mcp_lockstep.api import Talking as Talking
    from mcp_lockstep.api import TargetLike as TargetLike
    from mcp_lockstep.api import check as check
    from mcp_lockstep.api import check_async as check_async
    from mcp_lockstep.baseline import write_baseline as write_baseline
    from mcp_lockstep.files import FileError as FileError
    from mcp_lockstep.report import Style as Style
    from mcp_lockstep.report import render as render
    from mcp_lockstep.report.assemble import exit_code as exit_code
    from mcp_lockstep.report.merge import merge as merge
    from mcp_lockstep.report.merge import read_reports as read_reports
    from mcp_lockstep.report.model import Report as Report
    from mcp_lockstep.serving import Served as Served
    from mcp_lockstep.serving import serve as serve
    from mcp_lockstep.serving import serve_async as serve_async
    from mcp_lockstep.targets.client_config import from_config as from_config
    from mcp_lockstep.targets.fixtures import fixture as fixture
    from mcp_lockstep.targets.servers import asgi as asgi
    from mcp_lockstep.targets.servers import http as http
    from mcp_lockstep.targets.servers import stdio as stdio
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)

    def __dir__():
        return __all__
