"""Certificates and proxies from the environment have the effect that they have on httpx."""

import asyncio
import os

import httpx
import pytest

from lockstep_checker.link import Link
from lockstep_checker.settings import Settings
from lockstep_checker.target import HttpTarget, TargetError
from lockstep_checker.wire.address import Address
from lockstep_checker.wire.dial import Dialler
from lockstep_checker.wire.exchange import Sent
from lockstep_checker.wire.http import SocketChannel
from tests.loopback import certificate, site


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    authority, tls = certificate(tmp_path_factory.mktemp("tls"))
    with site({"/": {}}, tls) as (origin, seen):
        yield origin, str(authority), seen


def ours(url, ip=None):
    async def get():
        address = Address.parse(url)
        channel = SocketChannel(address, Dialler(address, ip))
        exchange = Link(HttpTarget(url), Settings()).bare_exchange(Sent(b"", "GET"))
        await channel.begin(exchange, 30)
        await exchange.until(exchange.has_ended, 30)
        await channel.close()
        return exchange.status

    return asyncio.run(get())


def theirs(url):
    try:
        return httpx.get(url, timeout=30).status_code
    except httpx.TransportError:
        return None


def test_a_private_authority_is_trusted_only_when_named(secure, monkeypatch):
    origin, authority, _ = secure
    assert ours(origin) is theirs(origin) is None
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    assert ours(origin) == theirs(origin) == 200


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"])
def test_https_goes_through_a_tunnel(secure, monkeypatch, variable):
    origin, authority, at_origin = secure
    with site({}) as (proxy, seen):
        monkeypatch.setenv("SSL_CERT_FILE", authority)
        monkeypatch.setenv(variable, proxy.replace("://", "://user:p%40ss@"))
        assert ours(origin) == theirs(origin) == 200
    tunnel = "CONNECT", origin.removeprefix("https://"), "Basic dXNlcjpwQHNz"
    assert [(verb, to, head["proxy-authorization"]) for verb, to, head in seen] == [tunnel] * 2
    assert not any("proxy-authorization" in head for _, _, head in at_origin)


def test_a_tunnel_leads_to_the_address_that_was_checked(secure, monkeypatch):
    origin, authority, _ = secure
    with site({}) as (proxy, seen):
        monkeypatch.setenv("SSL_CERT_FILE", authority)
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        assert ours(origin.replace("127.0.0.1", "localhost"), ip="127.0.0.1") == 200
    assert seen[0][1] == origin.removeprefix("https://")


@pytest.mark.parametrize(
    ("no_proxy", "status"),
    [
        *((each, 200) for each in ("127.0.0.1", "*", "a.invalid, *", "http://127.0.0.1")),
        *((each, 404) for each in ("", "localhost", "127.0.0.1:1", "https://127.0.0.1")),
    ],
)
def test_http_is_forwarded_unless_exempt(monkeypatch, no_proxy, status):
    with site({"/": {}}) as (origin, _), site({}) as (proxy, seen):
        monkeypatch.setenv("HTTP_PROXY", proxy.removeprefix("http://"))
        monkeypatch.setenv("NO_PROXY", no_proxy)
        assert ours(origin) == theirs(origin) == status
    assert [path for _, path, _ in seen] == ([f"{origin}/"] * 2 if status == 404 else [])


def test_a_proxy_of_another_kind_is_named_as_the_trouble(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(TargetError, match="proxy"):
        Dialler(Address.parse("http://127.0.0.1/"))
