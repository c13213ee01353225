"""Sets the stage for a subject: its tenants, and its replicas, none of them started yet."""

import glob
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from lockstep_checker.settings import Settings
from lockstep_checker.target import StdioTarget, TargetError
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.redaction import secrets_in_url
from mcp_lockstep.drilling.fleet import Caller, Launch, Replica
from mcp_lockstep.drilling.handles import Secrets
from mcp_lockstep.drilling.stage import Stage
from mcp_lockstep.drilling.subject import Subject
from mcp_lockstep.drilling.templates import filled, placeholders_in
from mcp_lockstep.drilling.workflow import Tenant
from mcp_lockstep.targets.servers import http, stdio


def set_stage(subject: Subject, settings: Settings, scratch: Path) -> Stage:
    workflow, hidden = subject.workflow, Secrets(subject.secrets)
    tenants = [*map(_caller, workflow.tenants or [Tenant()], ("tenant A", "tenant B"))]
    for tenant in tenants:
        for _, value in tenant.headers:
            hidden.redactor.add(value)
    tools = tuple(glob.escape(call.tool) for call in workflow.calls)
    settings = replace(settings, allow_tools=tools, reads=False)
    places: Sequence[str | Launch] = _urls(subject, hidden) or _launches(subject, hidden, scratch)
    replicas = [
        Replica(f"replica {number}", place, tenants[0], settings, hidden.redactor)
        for number, place in enumerate(places, 1)
    ]
    return Stage(workflow, replicas, tenants, hidden, subject.folder, scratch, time.monotonic())


def _caller(tenant: Tenant, name: str) -> Caller:
    headers = http("http://127.0.0.1", headers=tenant.headers).headers
    if not all(value.isascii() for _, value in headers):
        raise TargetError(f"a header of {tenant.name or name} has a character that is not ASCII")
    return Caller(tenant.name or name, headers)


def _urls(subject: Subject, hidden: Secrets) -> list[str]:
    urls = [http(url).url for url in subject.workflow.replicas.urls]
    if len(set(map(Address.parse, urls))) < len(urls):
        raise TargetError("two replicas have the same URL; give each one's own, not a balancer's")
    for url in urls:
        if "@" in urlsplit(url).netloc:
            raise TargetError("a replica's URL has a user in it; put credentials in [[tenants]]")
        for secret in secrets_in_url(url):
            hidden.redactor.add(secret)
    return urls


def _launches(subject: Subject, hidden: Secrets, scratch: Path) -> list[Launch]:
    table = subject.workflow.replicas
    env = {"PYTHONUNBUFFERED": "1", **{name: str(value) for name, value in table.env.items()}}
    template = stdio(table.start or "", cwd=subject.folder / Path(table.cwd).expanduser(), env=env)
    if "port" not in placeholders_in([template.command, [*template.env.values()]]):
        raise TargetError("the start command, or its env, must hold {port}")
    key = secrets.token_hex(32)
    for value in (key, *template.secrets):
        hidden.redactor.add(value)

    def command(number: int, port: int) -> StdioTarget:
        fill = partial(filled, port=str(port), replica=str(number), dir=str(scratch), secret=key)
        return replace(template, command=tuple(fill(template.command)), env=fill(template.env))

    return [Launch(partial(command, number), table.path) for number in range(1, table.count + 1)]
