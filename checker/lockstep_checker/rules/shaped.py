"""Declares the rule that a method's result has the shape of its schema."""

from typing import Any

from lockstep_checker.rule import BOTH, Rule, Scenario, Verdicts, watch
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.exchange import Exchange


def shape_rule(
    code: str,
    name: str,
    requirement: str,
    method: str,
    shape: Any,
    needs: str,
    traffic: tuple[Scenario, ...] = (),
) -> Rule:
    @watch(
        code,
        name,
        requirement,
        on=method,
        title=f"The result of {method} is malformed",
        fix=f"Follow {shape.__name__} in the schema, and leave optional members out, not null.",
        eras=BOTH,
        needs=needs,
        traffic=traffic,
    )
    def has_shape(exchange: Exchange) -> Verdicts:
        problem = misfit(exchange.result, shape)
        yield problem and f"{problem}."

    return has_shape
