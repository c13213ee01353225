"""The options that give what some authorization rules need."""

from collections.abc import Sequence

import click

from lockstep_checker.settings import Tokens
from mcp_lockstep.cli.options.grouping import Member, option, option_group


def _tokens(
    other_user_token: str | None,
    expired_token: str | None,
    wrong_audience_token: str | None,
    low_scope_token: str | None,
    mid_scope_token: str | None,
    broad_scope_token: str | None,
    uppercase_audience_token: str | None,
    private: Sequence[str],
    oauth_client: tuple[str, str] | None,
) -> Tokens:
    return Tokens(
        other_user=other_user_token,
        expired=expired_token,
        wrong_audience=wrong_audience_token,
        low_scope=low_scope_token,
        mid_scope=mid_scope_token,
        broad_scope=broad_scope_token,
        uppercase_audience=uppercase_audience_token,
        private=tuple(private),
        client=oauth_client,
    )


def _token_option(kind: str, help: str) -> Member:
    def bare(_context: click.Context, _option: click.Parameter, token: str | None) -> str | None:
        words = (token or "").split()
        if len(words) > 1 and words[0].lower() == "bearer":
            del words[0]
        if len(words) > 1 or not "".join(words).isascii():
            raise click.BadParameter("a token is one word of ASCII.")
        return words[0] if words else None

    variable = f"MCP_LOCKSTEP_{kind.upper().replace('-', '_')}_TOKEN"
    return option(
        f"--{kind}-token",
        metavar="TOKEN",
        envvar=variable,
        callback=bare,
        help=f"{help} Or set {variable}.",
    )


token_options = option_group(
    "Authorization",
    "tokens",
    _tokens,
    _token_option("other-user", "A good token of a second user."),
    _token_option("expired", "A token that has expired."),
    _token_option("wrong-audience", "A token of the same issuer for another resource."),
    _token_option("low-scope", "A token with too little scope."),
    _token_option("mid-scope", "A token with more scope than that, but still too little."),
    _token_option("broad-scope", "A token with one scope that implies the main token's."),
    _token_option("uppercase-audience", "A good token for the URL with its host in capitals."),
    option(
        "--private",
        multiple=True,
        metavar="NAME",
        help="A tool, prompt or resource URI that the second user may not use. Repeatable.",
    ),
    option(
        "--oauth-client",
        nargs=2,
        metavar="ID REDIRECT_URI",
        help="A client that the authorization server knows.",
    ),
)
