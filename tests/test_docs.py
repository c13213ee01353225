"""The manual's commands run, its links lead somewhere, and its generated pages are fresh."""

import re
import shlex
from functools import cache
from importlib import import_module

import click
import pytest

from docs.generate import PAGES, text_of
from tests.support import ROOT, lockstep

MANUAL = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
EACH_PAGE = pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)


def blocks(page, *languages):
    return re.findall(rf"```(?:{'|'.join(languages)})\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page, *languages):
    text = "".join(blocks(page, *languages)).replace("\\\n", " ")
    lines = re.findall(r"(?m)(?:^ *(?:\$ )?|\.venv/bin/)mcp-lockstep (.*?)(?: &)?$", text)
    return [shlex.split(line, comments=True) for line in lines]


def needs_nothing_of_the_readers(words):
    if words[0] == "drill":  # test_designs.py runs the designs, and reads their reports too.
        return "--fixture" in words
    if words[0] == "report":
        return "*" not in "".join(words)
    return words[0] in ("fixtures", "token", "prove") or "--fixture" in words


@EACH_PAGE
def test_every_command_has_real_options(page):
    for name, *words in commands(page, "sh", "console"):
        command = getattr(import_module(f"mcp_lockstep.cli.{name}"), name)
        command.make_parser(click.Context(command)).parse_args(words)


@EACH_PAGE
def test_the_commands_that_need_no_server_of_the_readers_run(page, tmp_path):
    for words in filter(needs_nothing_of_the_readers, commands(page, "sh")):
        done = lockstep(*words, cwd=tmp_path)
        assert done.returncode in (0, 1), (words, done.stdout, done.stderr)


def test_the_python_of_the_servers_page_runs():
    (example,) = blocks(ROOT / "docs" / "servers.md", "python")
    names = {}
    exec(example, names)
    assert names["app"].server.catalogue.tool_named.keys() == {"greet"}


@cache
def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text().lower())
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@EACH_PAGE
def test_every_link_leads_somewhere(page):
    for file, anchor in set(re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            assert anchor in anchors(target), anchor


@pytest.mark.parametrize("name", PAGES)
def test_a_generated_page_is_fresh(name):
    assert (ROOT / "docs" / name).read_text() == text_of(name), "run `nox -s docs`"
