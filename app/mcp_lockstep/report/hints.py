"""The likely slip in a URL that led nowhere."""

from collections.abc import Sequence


def url_hints(target: str, problems: Sequence[str]) -> list[str]:
    url, told = target.partition(" ")[0].partition("?")[0], " ".join(problems)
    if not url.startswith(("http://", "https://")):
        return []
    if "WRONG_VERSION_NUMBER" in told or "RECORD_LAYER_FAILURE" in told:
        return ["That port does not speak TLS; to do without it, start the URL with http://"]
    if "CERTIFICATE_VERIFY_FAILED" in told:
        return ["To trust a private CA, set SSL_CERT_FILE to its certificate."]
    if "HTTP 404" not in told:
        return []
    bare = url.rstrip("/")
    if bare.count("/") == 2:
        return [f"The URL has no path; most servers use {bare}/mcp"]
    return [f"The URL has a trailing slash, which some servers refuse; try {bare}"] * (bare != url)
