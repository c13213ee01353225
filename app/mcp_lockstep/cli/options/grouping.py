"""Turns several click options into one argument of a command."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import click

from mcp_lockstep.cli import SectionOption

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
Member = Callable[..., Decorator]


def option(*declarations: str, **attributes: Any) -> Member:
    """`click.option`, for `option_group`."""
    return functools.partial(click.option, *declarations, cls=SectionOption, **attributes)


def option_group(
    section: str, name: str, build: Callable[..., object], *options: Member
) -> Decorator:
    """A decorator that adds `options`, and passes `build(their values)` as the argument `name`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gather(*arguments: Any, **values: Any) -> Any:
            given = {key: values.pop(key) for key in inspect.signature(build).parameters}
            return command(*arguments, **values, **{name: build(**given)})

        for member in reversed(options):
            member(section=section)(gather)
        return gather

    return decorate
