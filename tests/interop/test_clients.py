"""The official clients list, call, read, finish round trips and find the right era."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from lockstep_servers.fixtures import load
from tests.servers.harness import VARIANTS
from tests.support import LOCKSTEP, ZOO, served

MODERN, LEGACY = "2026-07-28", "2025-11-25"
TABLE = Path(__file__).with_name("clients") / "clients.toml"
DUAL_ERA_CLIENTS = ["python-2.4.1", "typescript-2.6.0"]
# These lack the tools that the clients call, or list them beyond the first page.
UNFIT = {"no-tools", "empty-lists", "pages-of-one", "empty-string-cursor", "sessionless"}


@pytest.fixture(scope="module")
def library():
    with served("--all") as url:
        yield url.removesuffix("/mcp")


def visit(client, targets):
    environment = {**os.environ, "ZOO_TABLE": str(TABLE), "TARGETS": json.dumps(targets)}
    command = [*ZOO, "stdio", f"client-{client}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    seen = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 0, f"{targets[len(seen) :][:1]}: {done.stderr}"
    for visited in seen:
        routed, read, asked = visited["texts"]
        assert (visited["sum"], routed, read) == (3, "Routed to Zürich.", "Data for id 7.")
        assert "step1" in asked and "step2" in asked
    return seen


@pytest.mark.parametrize(
    ("client", "versions"),
    [
        *(
            (name, {"modern": MODERN, "dual": MODERN, "legacy": LEGACY})
            for name in DUAL_ERA_CLIENTS
        ),
        ("python-1.30.0", {"dual": LEGACY, "legacy": LEGACY}),
    ],
)
def test_each_base_on_both_transports(library, client, versions):
    urls = [f"{library}/{base}/mcp" for base in versions]
    seen = visit(client, urls + [[*LOCKSTEP, "serve", base, "--stdio"] for base in versions])
    assert [visited["version"] for visited in seen] == [*versions.values()] * 2
    assert all(visited["tools"] == [*load("modern").catalogue.tool_named] for visited in seen)


@pytest.mark.parametrize("client", DUAL_ERA_CLIENTS)
def test_legal_variants_do_not_trouble_a_real_client(library, client):
    urls = [f"{library}/{variant.fixture}/mcp" for variant in VARIANTS if variant.name not in UNFIT]
    assert len(visit(client, urls)) == len(urls)
