"""Tools, a prompt and a resource that need something from the client."""

from collections.abc import Callable

from lockstep_servers.call import Call
from lockstep_servers.catalogue import prompt, resource, text, tool
from lockstep_servers.codec import Json, encode
from lockstep_servers.inputs import ask, form, roots, sample, visit
from lockstep_servers.showcase.content import STRING

_NAME = form("What is your name?", {"name": STRING})
_COLOR = form("What is your favourite colour?", {"color": STRING})
_CONTEXT = form("What is the context?", {"context": STRING})
_CONFIRM = form("Go ahead?", {"ok": {"type": "boolean"}})
_CAPITAL = sample("What is the capital of France?")
_WEATHER = {
    "name": "get_weather",
    "description": "Today's weather in a city.",
    "inputSchema": {"type": "object", "properties": {"city": STRING}, "required": ["city"]},
}
_WITH_TOOLS = sample(
    "",
    messages=[
        {"role": "user", "content": text("Is it warmer in Paris or in Oslo?")},
        {
            "role": "assistant",
            "content": [
                {
                    "type": "tool_use",
                    "id": "use-1",
                    "name": "get_weather",
                    "input": {"city": "Oslo"},
                }
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "toolUseId": "use-1", "content": [text("9 C")]}],
        },
    ],
    tools=[_WEATHER],
    toolChoice={"mode": "auto"},
)

_DEFAULTS = {
    "name": {"type": "string", "default": "John Doe"},
    "age": {"type": "integer", "default": 30},
    "score": {"type": "number", "default": 95.5},
    "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    "verified": {"type": "boolean", "default": True},
}
_OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}
_TITLED = [{"const": f"value{number}", "title": f"Value {number}"} for number in (1, 2, 3)]
_ENUMS = {
    "untitledSingle": _OPTIONS,
    "titledSingle": {"type": "string", "oneOf": _TITLED},
    "legacyEnum": {
        "type": "string",
        "enum": ["opt1", "opt2", "opt3"],
        "enumNames": ["One", "Two", "Three"],
    },
    "untitledMulti": {"type": "array", "items": _OPTIONS},
    "titledMulti": {"type": "array", "items": {"anyOf": _TITLED}},
}


def _report(answers: Json) -> str:
    return f"The client answered {encode(answers).decode()}"


def _asks(**requests: Json) -> Callable[[Call], str]:
    return lambda call: _report(ask(call, **requests))


def _greet(call: Call) -> str:
    return f"Hello, {ask(call, user_name=_NAME)['user_name']['content']['name']}!"


def _with_state(call: Call) -> str:
    return f"state-ok: {_report(ask(call, confirm=_CONFIRM))}"


def _two_rounds(call: Call) -> str:
    return _report(ask(call, step1=_NAME) | ask(call, step2=_COLOR))


def _whatever_is_declared(call: Call) -> str:
    offers = {"elicitation": _NAME, "sampling": _CAPITAL, "roots": roots()}
    if not call.declares("elicitation", "form"):
        del offers["elicitation"]
    return _report(ask(call, **{key: offers[key] for key in offers if call.declares(key)}))


def _needs_sampling(call: Call) -> str:
    call.require(("sampling",))
    return "The client declared sampling."


def _sample_prompt(call: Call) -> str:
    return _report(ask(call, completion=sample(call.arguments["prompt"])))


def _elicit_details(call: Call) -> str:
    # The caller's text is not shown to the user: it could hold a link, which a form may not.
    fields = {"username": STRING, "email": STRING}
    return _report(ask(call, details=form("Who are you?", fields, required=())))


def _progress_then_ask(call: Call) -> str:
    if not call.answers:
        # First, since -32021 needs HTTP 400, and progress opens the stream with 200.
        call.require(("elicitation", "form"))
        call.progress(0, 1, "Asking the user")
    return _greet(call)


_ROUND = "test_input_required_result"

ENTRIES = (
    tool(f"{_ROUND}_elicitation", "Asks for a name.", _greet),
    tool(
        f"{_ROUND}_url_elicitation",
        "Asks the user to visit a page.",
        _asks(visit=visit("Please read the terms.", "https://example.com/terms")),
    ),
    tool(f"{_ROUND}_request_state", "Asks for a confirmation, with state.", _with_state),
    tool(f"{_ROUND}_tampered_state", "Refuses state that was altered.", _with_state),
    tool(f"{_ROUND}_multi_round", "Asks for a name, and then a colour.", _two_rounds),
    tool("test_streaming_elicitation", "Reports progress, then asks.", _progress_then_ask),
    tool("test_elicitation", "Asks who the user is.", _elicit_details, {"message": STRING}),
    tool(
        "test_elicitation_sep1034_defaults",
        "Shows a form with defaults.",
        _asks(profile=form("Check your profile.", _DEFAULTS, required=())),
    ),
    tool(
        "test_elicitation_sep1330_enums",
        "Shows a form with each kind of choice.",
        _asks(choices=form("Make your choices.", _ENUMS, required=())),
    ),
    tool(f"{_ROUND}_sampling", "Asks the model.", _asks(capital=_CAPITAL), deprecated=True),
    tool(
        f"{_ROUND}_sampling_with_tools",
        "Asks the model, and offers it a tool.",
        _asks(weather=_WITH_TOOLS),
        deprecated=True,
    ),
    tool(f"{_ROUND}_list_roots", "Asks for the roots.", _asks(roots=roots()), deprecated=True),
    tool(
        f"{_ROUND}_multiple_inputs",
        "Asks the user, the model and for the roots at once.",
        _asks(user_name=_NAME, capital=_CAPITAL, roots=roots()),
        deprecated=True,
    ),
    tool(
        f"{_ROUND}_capabilities",
        "Asks for whatever the client declared.",
        _whatever_is_declared,
        deprecated=True,
    ),
    tool("test_missing_capability", "Needs sampling.", _needs_sampling, deprecated=True),
    tool(
        "test_sampling",
        "Passes its prompt to the model.",
        _sample_prompt,
        {"prompt": STRING},
        ["prompt"],
        deprecated=True,
    ),
    prompt(f"{_ROUND}_prompt", "Asks for its context.", _asks(user_context=_CONTEXT)),
    resource("test://input-required", "Asks for a name before it can be read.", _greet),
)
