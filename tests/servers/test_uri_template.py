import pytest

from lockstep_servers.uri_template import UriTemplate


@pytest.mark.parametrize(
    ("template", "uri", "variables"),
    [
        ("x://fixed", "x://fixed", {}),
        ("x://{a}", "x://caf%C3%A9", {"a": "café"}),
        ("x://{a}", "x://1/2", None),
        ("x://{a,b}", "x://1,2", {"a": "1", "b": "2"}),
        ("x://{a}-{b}/{+c}.txt", "x://1-2/p/q.txt.txt", {"a": "1", "b": "2", "c": "p/q.txt"}),
        ("x://{city}{?unit,day}", "x://Oslo?day=2&z=1", {"city": "Oslo", "unit": "", "day": "2"}),
        ("x://{city}{?unit}", "x://St.Paul", {"city": "St.Paul", "unit": ""}),
        ("x://s{?a}{&b}{#c}", "x://s?a=1&b=2#3", {"a": "1", "b": "2", "c": "3"}),
        ("x://s{?a}", "x://something", None),
        ("x://{name}{.ext}", "x://notes.txt", {"name": "notes", "ext": "txt"}),
        ("x://s{/a}{/path*}", "x://s/1/2/3", {"a": "1", "path": "2/3"}),
        ("x://s{;a:3}/end", "x://s;a=abc/end", {"a": "abc"}),
    ],
)
def test_variables_are_read_back(template, uri, variables):
    assert UriTemplate(template).match(uri) == variables


@pytest.mark.parametrize("template", ["x://{a}-{b}-{c}-{d}/{+e}.txt", "x://{+a}{.b}{.c}{.d}!"])
def test_a_near_miss_takes_linear_time(template):
    assert UriTemplate(template).match("x://" + "-." * 100_000) is None
