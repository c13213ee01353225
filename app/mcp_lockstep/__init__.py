"""Fixture servers, a checker and a differential tester for MCP 2026-07-28.

Each name here is imported when it is first used.
"""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

_PUBLIC = {
    "mcp_lockstep.api": (
        "check check_async diff diff_async drill drill_async prove prove_async replay replay_async"
    ),
    "mcp_lockstep.serving": "Served serve serve_async",
    "mcp_lockstep.targets.servers": "asgi http stdio",
    "mcp_lockstep.targets.fixtures": "fixture",
    "mcp_lockstep.targets.client_config": "from_config",
    "mcp_lockstep.report": "Style render",
    "mcp_lockstep.report.model": "Report",
    "mcp_lockstep.report.assemble": "exit_code",
    "mcp_lockstep.report.merge": "merge",
    "mcp_lockstep.report.as_json": "read_reports",
    "mcp_lockstep.baseline": "write_baseline",
    "mcp_lockstep.files": "FileError",
    "lockstep_checker.finding": "Finding RuleResult",
    "lockstep_checker.settings": "Tokens",
    "lockstep_checker.target": "Target TargetError",
    "lockstep_checker.rule": "Inconclusive Row Rule Skip breach probe table watch",
    "lockstep_checker.run": "Run",
    "lockstep_checker.wire.exchange": "Exchange",
    "lockstep_servers": "inputs seams",
    "lockstep_servers.asgi": "asgi_app",
    "lockstep_servers.auth": "protect",
    "lockstep_servers.auth.tokens": "mint",
    "lockstep_servers.catalogue": "Catalogue ToolError prompt resource tool",
    "lockstep_servers.config": "Config FixtureError",
    "lockstep_servers.declaration": "Declaration fault variant",
    "lockstep_servers.fixtures": "extend load",
    "mcp_lockstep.options": "Options TargetLike",
    "lockstep_diff": "strategies",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}

if TYPE_CHECKING:
    from lockstep_checker.finding import Finding as Finding
    from lockstep_checker.finding import RuleResult as RuleResult
    from lockstep_checker.rule import Inconclusive as Inconclusive
    from lockstep_checker.rule import Row as Row
    from lockstep_checker.rule import Rule as Rule
    from lockstep_checker.rule import Skip as Skip
    from lockstep_checker.rule import breach as breach
    from lockstep_checker.rule import probe as probe
    from lockstep_checker.rule import table as table
    from lockstep_checker.rule import watch as watch
    from lockstep_checker.run import Run as Run
    from lockstep_checker.settings import Tokens as Tokens
    from lockstep_checker.target import Target as Target
    from lockstep_checker.target import TargetError as TargetError
    from lockstep_checker.wire.exchange import Exchange as Exchange
    from lockstep_diff import strategies as strategies
    from lockstep_servers import inputs as inputs
    from lockstep_servers import seams as seams
    from lockstep_servers.asgi import asgi_app as asgi_app
    from lockstep_servers.auth import protect as protect
    from lockstep_servers.auth.tokens import mint as mint
    from lockstep_servers.catalogue import Catalogue as Catalogue
    from lockstep_servers.catalogue import ToolError as ToolError
    from lockstep_servers.catalogue import prompt as prompt
    from lockstep_servers.catalogue import resource as resource
    from lockstep_servers.catalogue import tool as tool
    from lockstep_servers.config import Config as Config
    from lockstep_servers.config import FixtureError as FixtureError
    from lockstep_servers.declaration import Declaration as Declaration
    from lockstep_servers.declaration import fault as fault
    from lockstep_servers.declaration import variant as variant
    from lockstep_servers.fixtures import extend as extend
    from lockstep_servers.fixtures import load as load
    from mcp_lockstep.api import check as check
    from mcp_lockstep.api import check_async as check_async
    from mcp_lockstep.api import diff as diff
    from mcp_lockstep.api import diff_async as diff_async
    from mcp_lockstep.api import drill as drill
    from mcp_lockstep.api import drill_async as drill_async
    from mcp_lockstep.api import prove as prove
    from mcp_lockstep.api import prove_async as prove_async
    from mcp_lockstep.api import replay as replay
    from mcp_lockstep.api import replay_async as replay_async
    from mcp_lockstep.baseline import write_baseline as write_baseline
    from mcp_lockstep.files import FileError as FileError
    from mcp_lockstep.options import Options as Options
    from mcp_lockstep.options import TargetLike as TargetLike
    from mcp_lockstep.report import Style as Style
    from mcp_lockstep.report import render as render
    from mcp_lockstep.report.as_json import read_reports as read_reports
    from mcp_lockstep.report.assemble import exit_code as exit_code
    from mcp_lockstep.report.merge import merge as merge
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
        return getattr(__import__(_MODULE_OF[name], fromlist=[name]), name)

    def __dir__():
        return __all__
