import re
from collections import Counter
from importlib import import_module

import pytest

from lockstep_checker import rules
from lockstep_checker.rule import ANY_ROW, Rule
from lockstep_checker.rules import RULES, select
from lockstep_checker.spec.requirements import requirements
from lockstep_checker.target import TargetError
from lockstep_servers.fixtures import declarations

NAMES = {key for rule in RULES for key in (rule.code, rule.name)}


def test_codes_and_names_are_unique():
    declared = {
        id(value): value
        for module in rules.MODULES
        for value in vars(import_module(f"{rules.__name__}.{module}")).values()
        if isinstance(value, Rule)
    }
    counts = Counter(key for rule in declared.values() for key in (rule.code, rule.name))
    assert [key for key, count in counts.items() if count > 1] == []
    assert all(re.fullmatch(r"MCP\d{3}", rule.code) for rule in RULES)


def test_rules_name_real_requirements_and_real_rules():
    for rule in RULES:
        assert set(rule.tests) <= requirements().keys(), rule.code
        assert {*rule.unless, *rule.yields_to} <= NAMES | {ANY_ROW}, rule.code


def test_only_a_migration_rule_is_an_error_without_a_must():
    for rule in RULES:
        if rule.severity == "error" and rule.migration is None:
            assert rule.requirements[0].level == "MUST", rule.code


def test_the_migration_rules_keep_their_severities_and_owners():
    migration = {rule.code: rule for rule in RULES if rule.migration}
    assert sorted(migration) == [f"MCP{number:03}" for number in range(1, 21)]
    owners = {13: "application", 15: "application", 17: "application"}
    owners |= {19: "auth-server", 20: "auth-server"}
    for number in range(1, 21):
        rule = migration[f"MCP{number:03}"]
        assert rule.severity == ("error" if number <= 14 else "warning")
        assert rule.owner == owners.get(number, "sdk")


def test_every_rule_has_a_fault():
    tripped = {
        key for each in declarations().values() if each.kind == "fault" for key in each.trips
    }
    unproved = [r.code for r in RULES if r.severity != "note" and not {r.code, r.name} & tripped]
    assert unproved == []


def test_rules_are_chosen_by_code_or_name_in_any_case():
    assert [rule.code for rule in select(["mcp006", " Session-ID "])] == ["MCP003", "MCP006"]
    with pytest.raises(TargetError, match="did you mean ping-served"):
        select(["ping-serve"])
