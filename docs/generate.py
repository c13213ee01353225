"""Writes the reference pages from the declarations: `nox -s docs`."""

import tomllib
from collections import defaultdict
from pathlib import Path

from lockstep_checker.rule import Rule
from lockstep_checker.rules import select
from lockstep_checker.spec.facts import MODERN_VERSION, Era
from lockstep_checker.spec.requirements import SITE, requirements
from lockstep_servers.fixtures import BASES, declarations
from mcp_lockstep.report.as_json import schema

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by docs/generate.py. -->"
RULES = select()
CODES = {key: rule.code for rule in RULES for key in (rule.code, rule.name)}
FAULTS = [each for each in declarations().values() if each.kind == "fault"]


def _table(headings: str, rows: list[list[str]]) -> list[str]:
    cells = headings.split("|")
    lines = [cells, ["---"] * len(cells), *([c.replace("|", "\\|") for c in row] for row in rows)]
    return [f"| {' | '.join(line)} |" for line in lines] + [""]


def _rule_links(names: tuple[str, ...] | list[str]) -> str:
    codes = dict.fromkeys(CODES[name] for name in names)
    return ", ".join(f"[{code}](rules.md#{code.lower()})" for code in codes)


def _quoted(names: tuple[str, ...] | list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _rule_section(rule: Rule) -> list[str]:
    revisions = [era.value for era in (Era.MODERN, Era.LEGACY) if era in rule.eras]
    facts = [f"`{rule.name}`", rule.severity, f"owner: {rule.owner}", *rule.transports, *revisions]
    lines = [f"## {rule.code}", "", f"**{rule.title}.** {' · '.join(facts)}", ""]
    lines += [f"- Why: {row.text} ([{row.id}]({row.link}))" for row in rule.requirements]
    lines.append(f"- Fix: {rule.fix}")
    if change := rule.migration:
        sources = [
            f"[changelog]({SITE}/specification/{MODERN_VERSION}/changelog#{change.changelog})"
        ]
        if change.sep:
            pull = "https://github.com/modelcontextprotocol/modelcontextprotocol/pull"
            sources.append(f"[SEP-{change.sep}]({pull}/{change.sep})")
        lines.append(f"- Changed by: {', '.join(sources)}")
    if proofs := [f.fixture for f in FAULTS if rule.code in map(CODES.get, f.trips)]:
        lines.append(f"- Proved by: {_quoted(proofs)}")
    return [*lines, ""]


def rules_page() -> list[str]:
    return [
        "# Rules",
        "",
        f"There are {len(RULES)} rules. A MUST is an error and a SHOULD a warning, except that",
        "MCP001 to MCP014 are errors and MCP015 to MCP020 warnings, as in mcp-stateless. Those",
        "judge modern traffic and legacy-only servers, never the legacy side of a dual-era server.",
        "",
        *(line for rule in RULES for line in _rule_section(rule)),
    ]


def fixtures_page() -> list[str]:
    lines = [
        "# Fixtures",
        "",
        "[Fixture servers](servers.md) says how to run and combine them.",
        "",
    ]
    bases = [[f"`{base.name}`", base.summary, _rule_links(base.trips)] for base in BASES.values()]
    lines += ["## Bases", "", *_table("Fixture|What it is|Warnings", bases)]
    for title, last, kind, finder in (
        ("Legal variants", "Warnings", "variant", "check"),
        ("Faults that `check` finds", "Trips", "fault", "check"),
        ("Faults that `diff` finds", "Trips", "fault", "diff"),
        ("Faults that `drill` finds", "Fails", "fault", "drill"),
        ("Hostile targets", "Trips", "hostile", "check"),
    ):
        rows = [
            [
                f"`{each.fixture}`",
                each.summary,
                ", ".join(each.transports),
                _quoted(each.trips) if finder == "drill" else _rule_links(each.trips),
            ]
            for each in declarations().values()
            if (each.kind, each.found_by) == (kind, finder)
        ]
        lines += [f"## {title}", "", *_table(f"Fixture|What it does|Over|{last}", rows)]
    return lines


def coverage_page() -> list[str]:
    reasons = tomllib.loads((DOCS / "open-requirements.toml").read_text(encoding="utf-8"))
    visible = {name: row for name, row in requirements().items() if row.reach != "none"}
    provers: dict[str, list[str]] = defaultdict(list)
    for each in FAULTS:
        for name in each.breaks if each.found_by == "check" else ():
            provers[name] += each.trips
    left = [name for name in visible if name not in provers]
    if left_unexplained := set(left) ^ reasons.keys():
        raise ValueError(f"open-requirements.toml is wrong about {sorted(left_unexplained)}")
    counts = [
        [f"`{reach}`", meaning, str(len(rows)), str(sum(name in provers for name in rows))]
        for reach, meaning in (
            ("any", "No tool is run"),
            ("call", "`--allow-tool`"),
            ("auth", "A protected server, or tokens"),
            ("replicas", "Several instances, or a restart"),
        )
        for rows in [[name for name, row in visible.items() if row.reach == reach]]
    ]
    return [
        "# Coverage of the specification",
        "",
        f"`check` covers {len(visible) - len(left)} of the {len(visible)} requirements that",
        "can be seen on the wire. One counts when a broken fixture violates it and the finding",
        "cites it, which `mcp-lockstep prove` verifies. The table of requirements is a",
        f"model-labelled reading of the specification; {len(requirements()) - len(visible)} more",
        "of its rows have no objective test.",
        "",
        *_table("Reach|What it takes|Requirements|Covered", counts),
        "## Left open",
        "",
        *_table("Requirement|Reason", [[f"[{n}]({visible[n].link})", reasons[n]] for n in left]),
        "## Covered",
        "",
        *_table(
            "Requirement|Level|Rules",
            [
                [f"[{name}]({row.link})", row.level, _rule_links(provers[name])]
                for name, row in visible.items()
                if name in provers
            ],
        ),
    ]


PAGES = {"rules.md": rules_page, "fixtures.md": fixtures_page, "coverage.md": coverage_page}


def text_of(name: str) -> str:
    return "\n".join([NOTICE, *PAGES[name]()]).rstrip() + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(text_of(page), encoding="utf-8")
    (DOCS / "report.schema.json").write_text(schema(), encoding="utf-8")
