"""Forms and URLs that a user may not be shown."""

from lockstep_servers.declaration import fault
from lockstep_servers.faults.input_requests import on_asking, widened
from lockstep_servers.showcase.content import STRING

DECLARATIONS = (
    fault(
        "elicits-in-any-mode",
        "Takes any elicitation capability to cover both modes.",
        widened("elicitation", form={}, url={}),
        breaks="elicit.mode-declared",
        trips="MCP400",
    ),
    fault(
        "form-without-message",
        "Leaves `message` out of its forms.",
        on_asking("requestedSchema", lambda params: params.pop("message")),
        breaks="elicit.form-shape",
        trips="MCP401",
    ),
    fault(
        "form-with-nested-object",
        "Puts an object among a form's fields.",
        on_asking(
            "requestedSchema",
            lambda params: params["requestedSchema"]["properties"].update(
                address={"type": "object", "properties": {"city": STRING}}
            ),
        ),
        breaks="elicit.flat-schema",
        trips="MCP402",
    ),
    fault(
        "form-with-link",
        "Asks in a form for a link to be followed.",
        on_asking("requestedSchema", lambda p: p.update(message="Visit https://example.com/a.")),
        breaks="elicit.form-no-links",
        trips="MCP403",
    ),
    fault(
        "elicits-relative-url",
        "Sends the user to a URL with no scheme or host.",
        on_asking("url", lambda params: params.update(url="/terms")),
        breaks="elicit.url-shape",
        trips="MCP404",
    ),
    fault(
        "elicits-plain-http-url",
        "Sends the user to a public page over plain HTTP.",
        on_asking("url", lambda params: params.update(url="http://example.com/terms")),
        breaks="elicit.url-https",
        trips="MCP405",
    ),
)
