import jsonschema_rs
import pytest

from lockstep_checker.answers import answer_all
from lockstep_checker.arguments import arguments_for, example, invalid_arguments, takes_duration
from lockstep_checker.settings import Settings


def of(properties, required=None, **more):
    names = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": names, **more}


@pytest.mark.parametrize(
    "schema",
    [
        of({"a": {"type": "string", "minLength": 20}, "b": {"type": "string", "maxLength": 2}}),
        of({"n": {"type": "integer", "exclusiveMinimum": 10, "multipleOf": 7}}),
        of({"n": {"type": "number", "exclusiveMaximum": 0}, "m": {"type": ["null", "integer"]}}),
        of({f: {"type": "string", "format": f} for f in ("uri", "email", "date-time", "uuid")}),
        of({"list": {"type": "array", "minItems": 2, "items": of({"x": {"enum": [3, 4]}})}}),
        of({"pair": {"type": "array", "prefixItems": [{"const": 1}, {"type": "boolean"}]}}),
        of({"node": {"$ref": "#/$defs/n"}}, **{"$defs": {"n": of({"up": {"$ref": "#"}}, [])}}),
        of({"maybe": {"anyOf": [{"type": "null"}, {"type": "integer", "minimum": 5}]}}),
        {"type": "object", "oneOf": [of({"id": {"type": "integer"}}), of({"url": {}})]},
        {"type": "object", "allOf": [of({"a": {"type": "string"}}), of({"b": {"type": "number"}})]},
        of({"code": {"type": "string", "pattern": "^[A-Z]{3}$", "examples": ["EUR"]}}),
    ],
)
def test_an_example_fits_its_schema(schema):
    jsonschema_rs.validator_for(schema, validate_formats=True).validate(example(schema))


@pytest.mark.parametrize(
    "schema",
    [
        of({"self": {"$ref": "#"}, "twin": {"$ref": "#"}}),
        of(
            {"a": {"type": "array", "minItems": 10**9}, "s": {"type": "string", "minLength": 10**9}}
        ),
        {"properties": 1, "required": "a", "allOf": {}, "$ref": 7, "type": "object"},
        of({"n": {"type": "number", "minimum": "1", "multipleOf": 0}, "e": {"enum": []}}),
    ],
)
def test_an_example_stays_small_whatever_the_schema(schema):
    assert len(str(example(schema))) < 10_000


def test_optional_arguments_are_left_out_unless_they_shorten_the_call():
    number = {"type": "number", "default": 60}
    names = ("seconds", "delayMs", "timeout_seconds", "limit")
    tool = {"name": "t", "inputSchema": of(dict.fromkeys(names, number), [])}
    assert arguments_for(tool, Settings()) == {"seconds": 0.04, "delayMs": 40}
    assert takes_duration(tool, Settings())


def test_the_users_arguments_are_used_as_they_are():
    tool = {"name": "t", "inputSchema": of({"seconds": {"type": "number"}})}
    settings = Settings(tool_arguments={"t": {"seconds": 9}})
    assert arguments_for(tool, settings) == {"seconds": 9}
    assert not takes_duration(tool, settings)


def test_flags_are_set_to_the_harmless_side():
    flags = of({name: {"type": "boolean"} for name in ("force", "dry_run")})
    assert example(flags) == {"force": False, "dry_run": True}


def test_each_invalid_argument_list_breaks_the_schema():
    schema = of({"n": {"type": "integer"}, "size": {"enum": ["s", "l"]}})
    mistakes = list(invalid_arguments({"inputSchema": schema}, example(schema)))
    assert len(mistakes) == 3
    assert not any(jsonschema_rs.is_valid(schema, arguments) for arguments in mistakes)


def test_only_known_kinds_of_request_are_answered():
    form = {"requestedSchema": of({"age": {"type": "integer", "default": 30}}, [])}
    asked = {
        "form": {"method": "elicitation/create", "params": form},
        "page": {"method": "elicitation/create", "params": {"mode": "url"}},
        "ping": {"method": "ping"},
        "junk": 7,
    }
    assert answer_all(asked) == {
        "form": {"action": "accept", "content": {"age": 30}},
        "page": {"action": "accept"},
    }
