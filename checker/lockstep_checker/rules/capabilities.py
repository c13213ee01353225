"""What a server declares has to agree with what it serves."""

from collections.abc import Iterator

from lockstep_checker.draft import Draft
from lockstep_checker.outcome import error
from lockstep_checker.request import Request
from lockstep_checker.rule import BOTH, Row, Rule, Verdicts, table, watch
from lockstep_checker.run import Run
from lockstep_checker.spec import facts, syntax
from lockstep_checker.wire.codec import as_object, dig, show
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP


def _is_undeclared(request: Request) -> bool:
    return request.surface.lacks(facts.CAPABILITY_OF[request.method])


def _undeclared_methods(run: Run) -> Iterator[Draft]:
    for method in facts.ROUND_TRIP_METHODS:
        if run.surface.lacks(facts.CAPABILITY_OF[method]):
            yield run.draft(method, {facts.NAMED_BY[method]: f"{MADE_UP}:name"})


undeclared_feature = table(
    "MCP156",
    "undeclared-feature",
    "caps.undeclared-feature",
    title="A method of an undeclared capability does not get -32601",
    fix="Declare the capability, or answer its methods with -32601.",
    needs="the server declares tools, prompts and resources",
    eras=BOTH,
    yields_to=("MCP200", "MCP230", "MCP250"),
    rows=(
        Row(
            "A request for a feature that the server does not declare",
            _is_undeclared,
            error(facts.METHOD_NOT_FOUND),
            _undeclared_methods,
            on=tuple(method for method in facts.CAPABILITY_OF if method != "completion/complete"),
        ),
    ),
)


def _declaration_rule(code: str, feature: str, *methods: str) -> Rule:
    @watch(
        code,
        f"{feature}-undeclared",
        f"{feature}.capability-declared",
        on=methods,
        title=f"The server offers {feature} without declaring them",
        fix=f"Add `{feature}` to the server's capabilities.",
        eras=BOTH,
        needs=f"the server lists no {feature}",
    )
    def is_declared(exchange: Exchange) -> Verdicts:
        request = exchange.request
        if dig(exchange.result, facts.LIST_MEMBERS[request.method]):
            observed = f"{request.method} is not empty, but `capabilities.{feature}` is absent."
            yield observed if request.surface.lacks(feature) else None

    return is_declared


def _list_rule(code: str, feature: str) -> Rule:
    return table(
        code,
        f"{feature}-list-refused",
        f"{feature}.list-answered",
        title=f"The server declares {feature} but does not list them",
        fix=f"Answer {feature}/list, with an empty list if need be, or drop the capability.",
        eras=BOTH,
        needs=f"the server does not declare {feature}",
        rows=(
            Row(
                f"{feature}/list",
                lambda request: request.surface.declares(feature) and not request.has_served_twin,
                on=(f"{feature}/list",),
                rank=-1,
            ),
            Row(f"A valid {feature}/list", bool, on=(f"{feature}/list",), rank=1),
        ),
    )


tools_undeclared = _declaration_rule("MCP200", "tools", "tools/list")
resources_undeclared = _declaration_rule(
    "MCP230", "resources", "resources/list", "resources/templates/list"
)
prompts_undeclared = _declaration_rule("MCP250", "prompts", "prompts/list")
tools_list_refused = _list_rule("MCP201", "tools")
resources_list_refused = _list_rule("MCP231", "resources")
prompts_list_refused = _list_rule("MCP251", "prompts")


@watch(
    "MCP157",
    "extension-id",
    "caps.extension-ids",
    on=facts.DISCOVER,
    title="An extension is declared wrongly",
    fix="Name it with a prefix, as in `com.example/name`, and give it an object of settings.",
    needs="the server declares no extension",
)
def extension_id(exchange: Exchange) -> Verdicts:
    for name, value in as_object(dig(exchange.result, "capabilities", "extensions")).items():
        is_named_well = "/" in name and syntax.is_meta_key(name)
        yield None if is_named_well else f"An extension is called {show(name)}."
        yield None if isinstance(value, dict) else f"The settings of {show(name)} are no object."
