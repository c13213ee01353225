"""Made-up releases, the evidence for each, and the score that follows from it."""

from lockstep_servers.catalogue import Resource, resource
from lockstep_servers.codec import Json, encode

_APPROVERS = ("engineering", "security", "product")
_PASS_MARK = 80


def _release(passed: int, failed: int, critical: int, high: int, approvals: int) -> Json:
    return {
        "tests": {"passed": passed, "failed": failed},
        "scans": {"critical": critical, "high": high},
        "approvals": {"required": list(_APPROVERS), "given": list(_APPROVERS[:approvals])},
    }


RELEASES = {
    "aurora-2.4.0": _release(passed=1180, failed=20, critical=0, high=1, approvals=3),
    "aurora-2.5.0-rc1": _release(passed=1104, failed=146, critical=0, high=3, approvals=1),
    "borealis-1.0.3": _release(passed=412, failed=0, critical=0, high=0, approvals=3),
    "cirrus-0.9.1": _release(passed=96, failed=4, critical=2, high=4, approvals=2),
}


def score(release: str) -> Json:
    """Out of 100, in whole numbers, so that every replica and platform agrees."""
    tests, scans, approvals = (RELEASES[release][kind] for kind in ("tests", "scans", "approvals"))
    parts = {
        "tests": 50 * tests["passed"] // (tests["passed"] + tests["failed"]),
        "scans": max(0, 30 - 15 * scans["critical"] - 5 * scans["high"]),
        "approvals": 20 * len(approvals["given"]) // len(approvals["required"]),
    }
    return {"release": release, "score": sum(parts.values()), "parts": parts}


def verdict(release: str) -> str:
    return "ship" if score(release)["score"] >= _PASS_MARK else "hold"


def _document(release: str, kind: str, content: Json) -> Resource:
    return resource(
        f"atlas://releases/{release}/{kind}",
        f"The {kind} of {release}.",
        encode(content).decode(),
        name=f"{release}-{kind}",
        mimeType="application/json",
    )


RESOURCES = tuple(
    _document(release, kind, content)
    for release, evidence in RELEASES.items()
    for kind, content in evidence.items()
)
