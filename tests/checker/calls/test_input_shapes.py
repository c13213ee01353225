"""The shapes of input requests and our answers to them, held to the published schema."""

import json

import jsonschema_rs
import msgspec

from lockstep_checker.answers import FULL_CAPABILITIES, answer
from lockstep_checker.spec import inputs
from lockstep_checker.spec.shapes import Shape, misfit
from tests.support import PUBLISHED, needs_published

pytestmark = needs_published

OURS = {
    name: shape
    for name, shape in vars(inputs).items()
    if isinstance(shape, type) and issubclass(shape, Shape) and shape.__module__ == inputs.__name__
}
# These have rules of their own, or may hold anything.
LEFT_OUT = {"_meta", "resultType", "type", "structuredContent"}


def definitions():
    return json.loads((PUBLISHED / "2026-07-28" / "schema.json").read_text())["$defs"]


def examples(name):
    files = (PUBLISHED / "2026-07-28" / "examples" / name).glob("*.json")
    return [json.loads(file.read_text()) for file in files]


def validate(name, value):
    jsonschema_rs.validate({"$ref": f"#/$defs/{name}", "$defs": definitions()}, value)


def test_members_and_required_members_are_those_of_the_schema():
    published = definitions()
    assert OURS.keys() - published.keys() == {"RequestedSchema", "MissingCapabilityData"}
    for name in OURS.keys() & published.keys():
        fields = msgspec.structs.fields(OURS[name])
        names = {field.encode_name for field in fields}
        assert names - LEFT_OUT == published[name]["properties"].keys() - LEFT_OUT, name
        required = {field.encode_name for field in fields if field.required}
        assert required == set(published[name].get("required", ())) - LEFT_OUT, name


def test_every_published_example_fits():
    found = [(name, example) for name in OURS for example in examples(name)]
    assert len(found) > 10
    assert [name for name, example in found if misfit(example, OURS[name])] == []
    for response in examples("MissingRequiredClientCapabilityError"):
        assert misfit(response["error"]["data"], inputs.MissingCapabilityData) is None


def test_our_answers_and_capabilities_fit_the_schema():
    validate("ClientCapabilities", FULL_CAPABILITIES)
    validate("CreateMessageResult", answer({"method": "sampling/createMessage"}))
    validate("ListRootsResult", answer({"method": "roots/list"}))
    forms = examples("ElicitRequestFormParams")
    assert forms
    for form in forms:
        result = answer({"method": "elicitation/create", "params": form})
        validate("ElicitResult", result)
        jsonschema_rs.validate(form["requestedSchema"], result["content"])
