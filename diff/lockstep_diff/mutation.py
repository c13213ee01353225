"""How a mutation is declared: one place in a message, and the values to try there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack
from typing import Literal as OneOf

from lockstep_checker.draft import Draft
from lockstep_checker.surface import Surface
from lockstep_checker.wire.codec import ABSENT, as_object, dump
from lockstep_diff.values import Literal, kind_of

Setter = Callable[[Draft, Any], Draft]
Domain = OneOf["text", "integer", "json", "key"]


@dataclass(frozen=True, eq=False)
class Mutation:
    name: str
    put: Setter
    values: Sequence[Any]
    """The plainest comes first."""
    slot: str = ""
    """What it overwrites, if it can leave a request valid. Different slots can be combined."""
    on: tuple[str, ...] = ()
    """The methods that it is for, if not all."""
    but: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    """A transport or an era, or one of each."""
    domain: Domain | None = None
    """What Hypothesis may draw for it, besides `values`."""
    like: str = ""
    """A simpler mutation that a server may mishandle for the same reason."""
    is_choice: bool = False
    """Whether its values are the names of changes."""
    is_last: bool = False
    """Whether it works on what the others leave, as headers and spellings do."""

    def suits(self, surface: Surface) -> bool:
        return set(self.only) <= {
            surface.transport,
            "legacy" if surface.speaks_legacy else "modern",
        }

    def fits(self, method: str) -> bool:
        return (not self.on or method in self.on) and method not in self.but


@dataclass(frozen=True, eq=False)
class Edit:
    mutation: Mutation
    value: Any

    @property
    def kind(self) -> str:
        return self.value if self.mutation.is_choice else kind_of(self.value)

    @property
    def label(self) -> str:
        return f"{self.mutation.name}: {self.kind}"

    @property
    def is_plainest(self) -> bool:
        return self.value is self.mutation.values[0]

    def apply(self, draft: Draft) -> Draft:
        if not isinstance(self.value, Literal):
            return self.mutation.put(draft, self.value)
        mark, text = f"literal-{self.mutation.name}", self.value.text.encode()
        marked = self.mutation.put(draft, mark)
        return respelled(marked, lambda body: body.replace(dump(mark), text))


class Details(TypedDict, total=False):
    like: str
    slot: str
    on: tuple[str, ...]
    only: tuple[str, ...]
    is_last: bool


def choice(
    name: str,
    changes: Mapping[str, Any],
    put: Setter = lambda draft, change: change(draft),
    **details: Unpack[Details],
) -> Mutation:
    """A mutation whose values have names. Without `put`, each is a function of the draft."""
    return Mutation(
        name, lambda draft, key: put(draft, changes[key]), list(changes), is_choice=True, **details
    )


def respelled(draft: Draft, spelling: Callable[[bytes], bytes]) -> Draft:
    """As `Draft.spelled`, but after any spelling that the draft has already."""
    first = draft.spelling
    return draft.spelled(spelling if first is None else lambda body: spelling(first(body)))


def at(*path: str) -> Setter:
    """Sets the member at a path from the top of the message. ABSENT removes it."""
    return lambda draft, value: replace(draft, message=_with(draft.message, path, value))


def _with(holder: Any, path: Sequence[str], value: Any) -> Any:
    members = dict(as_object(holder))
    key, *rest = path
    if rest:
        members[key] = _with(members.get(key), rest, value)
    elif value is ABSENT:
        members.pop(key, None)
    else:
        members[key] = value
    return members
