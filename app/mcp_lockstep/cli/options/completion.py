"""What the shell offers for the values of options."""

import click


def fixture_names(_context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    from lockstep_servers.fixtures import BASES, declarations

    done, plus, last = typed.rpartition("+")
    names = declarations() if plus else BASES
    return [done + plus + name for name in names if name.startswith(last)]


def rule_ids(_context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    from lockstep_checker.rules import RULES

    done, comma, last = typed.rpartition(",")
    ids = sorted(each for rule in RULES for each in (rule.code, rule.name))
    return [done + comma + each for each in ids if each.lower().startswith(last.lower())]
