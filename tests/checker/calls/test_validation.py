import socket

import pytest

from lockstep_checker.spec.validation import violations


def nested(depth, wrap, core):
    for _ in range(depth):
        core = wrap(core)
    return core


def test_a_violation_names_the_place_and_not_the_value():
    schema = {"properties": {"a": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "number"}}}
    assert violations(schema, {"a": "private"}) == ['"a" breaks "type"']
    assert violations(schema, {"a": 1}) == []


def test_the_declared_dialect_decides():
    schema = {"prefixItems": [{"type": "number"}]}
    assert violations(schema, ["x"])
    assert violations({**schema, "$schema": "http://json-schema.org/draft-07/schema#"}, ["x"]) == []
    assert violations({**schema, "$schema": "https://example.com/own"}, ["x"]) is None


def test_formats_are_only_annotations():
    assert violations({"format": "email"}, "no address") == []


def test_a_reference_is_never_fetched(tmp_path):
    file = tmp_path / "schema.json"
    file.write_text("false")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"
        for schema in ({"$ref": url}, {"$schema": url}, {"$ref": file.as_uri()}):
            assert violations(schema, 1) is None
        with pytest.raises(BlockingIOError):
            listener.accept()


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"$ref": "#"}, 1),
        ({"$ref": "#/$defs/d0", "$defs": {**DOUBLING, "d60": {}}}, 1),
        ({"anyOf": [{"items": {"$ref": "#"}, "type": "array"}] * 2}, nested(60, lambda v: [v], 1)),
        (nested(40, lambda s: {"anyOf": [s], "unevaluatedProperties": False}, {}), {"a": 1}),
        ({"pattern": r"^(a+)+\1$"}, "a" * 60 + "!"),
        ({"pattern": "[ab]{900}c"}, "a" * 1_000_000),
        ({"allOf": [{"uniqueItems": True}] * 2000}, list(range(100_000))),
        ({"type": "string", "maxLength": 0}, "\ud800"),
        ({"type": "no such type"}, 1),
    ],
    ids=range(9),
)
def test_what_could_take_long_or_cannot_be_read_is_declined(schema, value):
    assert violations(schema, value) is None


def test_a_pattern_that_backtracks_elsewhere_is_still_judged():
    assert violations({"pattern": "^(a+)+$"}, "a" * 5000 + "!") == ['the value breaks "pattern"']
