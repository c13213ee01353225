"""Which addresses a server may send us to. Nothing here is resolved or sent."""

import pytest

from lockstep_checker.wire.address import Address, why_not_followed
from lockstep_checker.wire.dial import is_exempt

PUBLIC = "https://mcp.example/mcp", ["93.184.216.34"]
INTRANET = "https://mcp.corp.example/mcp", ["10.0.0.5"]
LOCAL = "http://127.0.0.1:8000/mcp", ["127.0.0.1"]
PRIVATE_IPS = [
    *("10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "fd00::1", "fec0::1"),
    *("::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
]
LOOPBACK_IPS = ["127.0.0.1", "127.8.9.1", "::1", "::ffff:127.0.0.1"]
SPECIAL_IPS = ["169.254.1.1", "::ffff:169.254.1.1", "fe80::1%eth0", "0.0.0.0", "::", "224.0.0.1"]


def objection(target, url, *ips):
    return why_not_followed(Address.parse(url), Address.parse(target[0]), ips, target[1])


@pytest.mark.parametrize("target", [PUBLIC, INTRANET, LOCAL])
def test_from_anywhere(target):
    assert objection(target, "https://login.example/", "93.184.216.35", "2606:2800::1") is None
    assert "HTTPS" in objection(target, "http://login.example/")
    for ip in SPECIAL_IPS:
        assert "link-local" in objection(target, "https://login.example/", ip)


@pytest.mark.parametrize("ip", PRIVATE_IPS)
def test_a_private_range_only_from_inside(ip):
    url = "https://login.example/"
    assert "private" in objection(PUBLIC, url, "93.184.216.35", ip)
    assert objection(INTRANET, url, ip) is objection(LOCAL, url, ip) is None


@pytest.mark.parametrize("target_ips", [[], ["10.0.0.5", "93.184.216.34"]])
def test_a_target_that_may_be_public_counts_as_public(target_ips):
    assert "private" in objection((PUBLIC[0], target_ips), "https://login.example/", "10.0.0.1")


@pytest.mark.parametrize("ip", LOOPBACK_IPS)
def test_loopback_only_from_loopback(ip):
    for target in (PUBLIC, INTRANET, (PUBLIC[0], ["127.0.0.1"])):
        assert "loopback" in objection(target, "https://login.example/", ip)
    assert objection(LOCAL, "http://localhost:9000/", ip) is None


def test_names_are_not_taken_at_their_word():
    assert "loopback" in objection(PUBLIC, "https://localhost/")
    assert "loopback" in objection(PUBLIC, "https://2130706433/", "127.0.0.1")
    assert "off this machine" in objection(LOCAL, "http://localhost/", "93.184.216.34")


@pytest.mark.parametrize(
    "link", ["", "file:///etc/hosts", "https://[", "https://a:99999/", "ftp://a"]
)
def test_only_http_links_lead_anywhere(link):
    assert Address.parse(PUBLIC[0]).follow(link) is None


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("a.example", "http://a.example http://b.a.example", "http://ba.example"),
        (".a.example", "http://b.a.example", "http://a.example"),
        ("other, *", "http://a.example", ""),
        ("A.example:8443", "https://a.example:8443", "https://a.example"),
        ("https://a.example", "https://a.example", "http://a.example https://b.a.example"),
        ("::1,10.0.0.1", "http://[::1]:8 http://10.0.0.1", "http://10.0.0.11"),
        (",", "", "http://a.example"),
    ],
)
def test_no_proxy(no_proxy, exempt, proxied):
    urls = [*exempt.split(), *proxied.split()]
    assert [url for url in urls if is_exempt(Address.parse(url), no_proxy)] == exempt.split()
