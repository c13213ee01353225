"""Log messages, which a request has to ask for and which stay with that request."""

from lockstep_checker.rule import ASIDES, BOTH, EXCHANGES, Stage, Verdicts, watch
from lockstep_checker.rules.asides import LOG, is_on_subscription, is_sent_late, of_request
from lockstep_checker.run import Run
from lockstep_checker.scenarios.calls import call_again, follow, tool_params
from lockstep_checker.spec.facts import LOG_LEVEL_KEY, LOG_LEVELS
from lockstep_checker.spec.inputs import LoggingMessageNotificationParams
from lockstep_checker.spec.shapes import misfit
from lockstep_checker.wire.codec import show
from lockstep_checker.wire.exchange import Exchange

_NO_LOGS = "the server sent no log message; --allow-tool for a tool that logs would show some"
_MOST_TOOLS = 3


async def _vary_log_level(run: Run) -> None:
    """Ends with no level at all, in case the server remembers the last one."""
    if not run.client.is_legacy:
        for level in ("debug", "emergency"):
            await run.send(run.plain().with_meta(LOG_LEVEL_KEY, level))
    trips = await run.once(call_again)
    loud = [name for name, trip in trips.items() if trip.first.notifications(LOG)]
    for name in [] if run.client.is_legacy else loud[:_MOST_TOOLS]:
        for meta in ({LOG_LEVEL_KEY: "emergency"}, {LOG_LEVEL_KEY: "info"}, {}):
            await follow(run.client, "tools/call", tool_params(run, name), {}, meta.copy)


@watch(
    "MCP330",
    "logging-undeclared",
    "logging.capability-declared",
    on=ASIDES,
    title="The server sends log messages without declaring logging",
    fix="Log to stderr, or add `logging` to the server's capabilities.",
    eras=BOTH,
    needs=_NO_LOGS,
    stage=Stage.CALLS,
    traffic=(_vary_log_level,),
)
def logging_undeclared(exchange: Exchange) -> Verdicts:
    if exchange.notifications(LOG):
        is_lacking = exchange.request.surface.lacks("logging")
        yield f"It sent {LOG}, but `capabilities.logging` is absent." if is_lacking else None


@watch(
    "MCP331",
    "log-not-asked-for",
    "logging.only-on-request",
    on=EXCHANGES,
    title="A log message is sent for a request that set no log level",
    fix=f"Send {LOG} only while serving a request that has `{LOG_LEVEL_KEY}`.",
    stage=Stage.CALLS,
    traffic=(_vary_log_level,),
)
def log_not_asked_for(exchange: Exchange) -> Verdicts:
    request = exchange.request
    if LOG_LEVEL_KEY not in request.meta and not request.oddities:
        is_logged = exchange.others and of_request(exchange, LOG)
        yield "A request with no logLevel got a log message." if is_logged else None


@watch(
    "MCP332",
    "log-level-ignored",
    "logging.threshold",
    on=ASIDES,
    title="A log message is below the level asked for, or follows the response",
    fix="Drop messages that are less severe than the request's logLevel, or that come too late.",
    needs=_NO_LOGS,
    stage=Stage.CALLS,
    traffic=(_vary_log_level,),
)
def log_level_ignored(exchange: Exchange) -> Verdicts:
    wanted = exchange.request.meta.get(LOG_LEVEL_KEY)
    if wanted not in LOG_LEVELS or exchange.request.oddities:
        return
    for params in of_request(exchange, LOG):
        is_too_mild = params.get("level") in LOG_LEVELS[: LOG_LEVELS.index(wanted)]
        observed = f"A request for {wanted} and above got a message at {show(params.get('level'))}."
        yield observed if is_too_mild else None
    if is_sent_late(exchange, LOG):
        yield "A log message followed the response."


@watch(
    "MCP333",
    "log-on-subscription",
    "logging.request-scoped",
    on=ASIDES,
    title="A log message is sent on a subscription",
    fix="Send it with the request that set the log level, and nowhere else.",
    needs=_NO_LOGS,
    unless=("MCP527",),
    stage=Stage.CALLS,
    traffic=(_vary_log_level,),
)
def log_on_subscription(exchange: Exchange) -> Verdicts:
    for params in exchange.notifications(LOG):
        is_astray = is_on_subscription(exchange, params)
        yield f"A subscription carried {LOG}." if is_astray else None


@watch(
    "MCP334",
    "log-shape",
    "logging.message-shape",
    on=ASIDES,
    title="A log message is malformed",
    fix="Give it `data`, and as `level` one of the eight names of RFC 5424, in lower case.",
    eras=BOTH,
    needs=_NO_LOGS,
    stage=Stage.CALLS,
    traffic=(_vary_log_level,),
)
def log_shape(exchange: Exchange) -> Verdicts:
    for params in exchange.notifications(LOG):
        problem = misfit(params, LoggingMessageNotificationParams)
        yield problem and f"{problem}."
