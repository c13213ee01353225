import asyncio
import threading

import pytest

from lockstep_checker.link import Link
from lockstep_checker.settings import Settings
from lockstep_checker.spec.challenge import bearer_parameters
from lockstep_checker.target import AsgiTarget, HttpTarget
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.metadata import MOST_REDIRECTS, fetch
from tests.loopback import site

HEADERS = (("Authorization", "Bearer header-secret"), ("X-Key", "k"))


def fetched(target, url, timeout=30, **how):
    async def get():
        async with Link(target, Settings(timeout=timeout)) as link:
            return await fetch(link, Address.parse(url), **how)

    return asyncio.run(get())


def redirect(to):
    return 302, {"location": to}, b""


def test_no_credential_goes_along_even_to_the_targets_origin():
    with site({"/doc": {"a": 1}}) as (other, there):
        pages = {"/start": redirect(f"{other.replace('127.0.0.1', 'localhost')}/doc?key=k1&v=2")}
        with site(pages) as (origin, here):
            url = f"{origin.replace('://', '://ann:password@')}/mcp?key=k1"
            assert fetched(HttpTarget(url, HEADERS), f"{origin}/start?key=k1").document == {"a": 1}
    assert [path for _, path, _ in here + there] == ["/start", "/doc?v=2"]
    for _, _, headers in here + there:
        assert set(headers) == {"Host", "Accept", "Accept-Encoding", "User-Agent"}


def test_an_address_that_holds_the_token_is_not_followed():
    with site({}) as (origin, seen):
        found = fetched(HttpTarget(f"{origin}/mcp", HEADERS), f"{origin}/header-secret")
    assert ("credential" in found.obstacle, seen) == (True, [])


def test_a_remote_server_cannot_redirect_us_to_loopback():
    with site({"/doc": {}}) as (local, seen):

        async def remote(scope, receive, send):
            headers = [(b"location", f"{local}/doc".encode())]
            await send({"type": "http.response.start", "status": 307, "headers": headers})
            await send({"type": "http.response.body"})

        target = AsgiTarget(remote, "https://in-memory.invalid/mcp", lifespan=False)
        found = fetched(target, "https://in-memory.invalid/doc", is_supplied=False)
    assert ("was not followed" in found.obstacle, seen) == (True, [])


def test_redirects_size_and_time_are_bounded():
    released = threading.Event()
    pages = {
        "/loop": redirect("/loop"),
        "/huge": (200, {}, b" " * 9 * 2**20 + b"{}"),
        "/packed": (200, {"content-encoding": "gzip"}, b"{}"),
        "/never": lambda _: released.wait(30) and {},
    }
    with site(pages) as (origin, seen):
        target = HttpTarget(f"{origin}/mcp")
        assert "redirects" in fetched(target, f"{origin}/loop").obstacle
        assert len(seen) == MOST_REDIRECTS + 1
        assert "limit" in fetched(target, f"{origin}/huge").obstacle
        assert "compressed" in fetched(target, f"{origin}/packed").obstacle
        assert fetched(target, f"{origin}/never", timeout=0.05).obstacle
        released.set()


@pytest.mark.parametrize(
    ("header", "parameters"),
    [
        (None, None),
        ('Basic realm="Bearer"', None),
        ("bearer", {}),
        ('Bearer Scope = "a b",error=x', {"scope": "a b", "error": "x"}),
        ("Bearer resource_metadata=https://a/b?c=d", {"resource_metadata": "https://a/b?c=d"}),
        ('Negotiate abc==, Bearer realm="a, \\"b\\"", DPoP algs="ES256"', {"realm": 'a, "b"'}),
        ('Bearer realm="a" scope="b"', {"realm": "a", "scope": "b"}),
    ],
)
def test_challenges(header, parameters):
    assert bearer_parameters(header) == parameters
