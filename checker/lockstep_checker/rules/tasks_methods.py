"""The Tasks extension: how its three methods are refused, and how they are acknowledged."""

import re
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from lockstep_checker.outcome import HEADER_REFUSAL, Outcome, error
from lockstep_checker.request import Request
from lockstep_checker.rule import (
    ANY_ROW,
    ERRORS,
    Probe,
    Row,
    Rule,
    Stage,
    Verdict,
    Verdicts,
    Witnesses,
    breach,
    table,
    watch,
)
from lockstep_checker.rules.legacy_lifecycle import own_members
from lockstep_checker.run import Run
from lockstep_checker.scenarios.tasks import (
    NEEDS_TASK,
    Trespasses,
    about,
    task_id_of,
    task_lives,
    trespasses,
)
from lockstep_checker.spec import facts
from lockstep_checker.spec.tasks import CANCEL, GET, UPDATE, WITH_EXTENSION, has_extension
from lockstep_checker.wire.codec import Json, decode_header_value, dig, is_integer, show
from lockstep_checker.wire.exchange import Exchange
from lockstep_checker.wire.guard import MADE_UP

NO_EXTENSION = "the server does not declare the Tasks extension"
NOT_FOUND = error(facts.INVALID_PARAMS)
UNDECLARED = error(facts.MISSING_CAPABILITY)
_LASTING_MS = 30_000
_NOTHING = Outcome((), lambda _: False)


def about_no_task(*methods: str, capabilities: Json = WITH_EXTENSION) -> Witnesses:
    return lambda run: [
        about(run, method, MADE_UP, capabilities) for method in methods if run.surface.has_tasks
    ]


def _names_a_task(request: Request) -> bool:
    return request.surface.has_tasks and isinstance(request.name, str)


def _hides_new_task(request: Request) -> bool:
    """Whether it lacks the extension, and names a lasting task that the step before it made."""
    if not request.earlier or not _declares_no_tasks(request):
        return False
    creation = request.earlier[-1]
    ttl = dig(creation.result, "ttlMs")
    is_lasting = ttl is None or (is_integer(ttl) and ttl >= _LASTING_MS)
    return is_lasting and task_id_of(creation) == request.name


def _may_name_no_task(request: Request) -> bool:
    return _names_a_task(request) and not _hides_new_task(request)


def _unknown_task_rule(code: str, name: str, requirement: str, *methods: str) -> Rule:
    listed = " or ".join(methods)
    return table(
        code,
        name,
        requirement,
        title=f"{listed} for an unknown task does not get -32602",
        fix="Look the task up first, and answer -32602 if there is none.",
        needs=NO_EXTENSION,
        rows=(
            Row(
                f"{listed} for a task that does not exist",
                lambda request: _names_a_task(request) and MADE_UP in request.name,
                NOT_FOUND,
                about_no_task(*methods),
                on=methods,
                rank=1,
            ),
            # The request alone does not show whether any other id is, or still is, a task's.
            Row(
                "A task that may not exist",
                _may_name_no_task,
                NOT_FOUND,
                blames=_NOTHING,
                on=methods,
            ),
        ),
    )


get_unknown_task = _unknown_task_rule("MCP500", "get-unknown-task", "tasks.get-unknown", GET)
change_unknown_task = _unknown_task_rule(
    "MCP501", "change-unknown-task", "tasks.update-cancel-unknown", UPDATE, CANCEL
)


def _not_hidden(chosen: Callable[[Trespasses], tuple[Exchange, ...]], what: str) -> Probe:
    """Rows must let "no such task" pass. For a task that exists, it is the wrong error."""

    async def check(run: Run) -> AsyncIterator[Verdict]:
        for exchange in chosen(await run.once(trespasses)):
            if NOT_FOUND.fits(exchange):
                observed = f"{exchange.request.method} {what} got {exchange.describe()}."
                yield breach(observed, exchange)

    return check


def lacks_extension(request: Request) -> bool:
    return request.surface.has_tasks and not has_extension(request.capabilities)


def _declares_no_tasks(request: Request) -> bool:
    return lacks_extension(request) and "tasks" not in request.capabilities


def listens_to_tasks(request: Request) -> bool:
    return request.is_listen and bool(dig(request.params, "notifications", "taskIds"))


def listen_to_no_task(capabilities: Json) -> Witnesses:
    params = {"notifications": {"taskIds": [MADE_UP]}}
    return lambda run: [run.draft(facts.LISTEN, params, capabilities)][: run.surface.has_tasks]


task_method_without_capability = replace(
    table(
        "MCP502",
        "task-method-without-capability",
        "tasks.methods-need-capability",
        title="A task method from a client without the extension does not get -32021",
        fix="Check the request's own capabilities in tasks/get, tasks/update and tasks/cancel.",
        needs=NO_EXTENSION,
        yields_to=("MCP012",),
        stage=Stage.CALLS,
        rows=(
            Row(
                "A task method from a client without the extension",
                _declares_no_tasks,
                UNDECLARED,
                about_no_task(*facts.TASK_METHODS, capabilities={}),
                blames=Outcome((), lambda e: not (e.is_served and MADE_UP in str(e.request.name))),
                on=facts.TASK_METHODS,
            ),
        ),
    ),
    probe=_not_hidden(lambda found: found.undeclared, "from a client without the extension"),
)

task_listen_without_capability = table(
    "MCP503",
    "task-listen-without-capability",
    "tasks.listen-needs-capability",
    title="A client without the extension may listen to tasks",
    fix="Answer -32021 when the filter has `taskIds` and the request lacks the extension.",
    needs=NO_EXTENSION,
    rows=(
        Row(
            "subscriptions/listen with taskIds, from a client without the extension,",
            lambda request: listens_to_tasks(request) and _declares_no_tasks(request),
            UNDECLARED,
            listen_to_no_task({}),
            on=(facts.LISTEN,),
        ),
    ),
)


def _is_misrouted(request: Request) -> bool:
    header = request.header(facts.NAME_HEADER)
    if header is None or not _names_a_task(request):
        return False
    return bool(decode_header_value(header) != request.name)


task_name_header_mismatch = replace(
    table(
        "MCP504",
        "task-name-header-mismatch",
        "tasks.name-header",
        title="An Mcp-Name that differs from the taskId is not refused",
        fix="Compare the header with `params.taskId`; refuse with HTTP 400 and -32020.",
        needs=NEEDS_TASK,
        yields_to=("MCP012",),
        stage=Stage.CALLS,
        rows=(
            Row(
                "A task method whose Mcp-Name differs from its taskId",
                _is_misrouted,
                HEADER_REFUSAL,
                on=facts.TASK_METHODS,
            ),
        ),
    ),
    probe=_not_hidden(lambda found: found.misrouted, "with a wrong Mcp-Name"),
)


def _acknowledgment_rule(code: str, method: str) -> Rule:
    verb = method.removeprefix("tasks/")

    @watch(
        code,
        f"task-{verb}-not-empty",
        f"tasks.{verb}-ack",
        on=method,
        title=f"{method} is not acknowledged with an empty result",
        fix='Answer with only `"resultType": "complete"`; the client polls for the task\'s state.',
        needs=NEEDS_TASK,
        stage=Stage.CALLS,
        traffic=(task_lives,),
    )
    def is_empty(exchange: Exchange) -> Verdicts:
        if exchange.request.surface.has_tasks:
            members = own_members(exchange, exchange.request.surface.discover)
            yield f"Its result has {show(members)}." if members else None

    return is_empty


update_not_empty = _acknowledgment_rule("MCP505", UPDATE)
cancel_not_empty = _acknowledgment_rule("MCP506", CANCEL)


@watch(
    "MCP507",
    "task-internal-error-code",
    "tasks.internal-error",
    on=ERRORS,
    title="An internal failure in a task method does not get -32603",
    fix="Report whatever goes wrong inside the server as -32603.",
    needs="no task method reported an internal failure",
    unless=(ANY_ROW,),
    stage=Stage.CALLS,
    traffic=(task_lives,),
)
def task_internal_error_code(exchange: Exchange) -> Verdicts:
    # Nothing but the server's own words tells such a failure from a rate limit.
    is_internal = re.match(r"(?i)internal (server )?error", str(dig(exchange.error, "message")))
    request = exchange.request
    if is_internal and request.method in facts.TASK_METHODS and request.surface.has_tasks:
        observed = f'{request.method} reports an "internal error" with the code {exchange.code}.'
        yield None if exchange.code == facts.INTERNAL_ERROR else observed
