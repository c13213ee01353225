"""Our typed shapes, held to the published schema and its examples."""

import json

import msgspec
import pytest

from lockstep_checker.spec import params, shapes
from tests.support import PUBLISHED, needs_published

pytestmark = needs_published

# Members that have rules of their own, and so no place in a shape.
JUDGED_APART = {"_meta", "resultType", "ttlMs", "cacheScope", "inputResponses", "requestState"}
OURS = {
    name: shape
    for module in (shapes, params)
    for name, shape in vars(module).items()
    if isinstance(shape, type) and issubclass(shape, shapes.Shape)
}


def definitions():
    return json.loads((PUBLISHED / "2026-07-28" / "schema.json").read_text())["$defs"]


def test_members_and_required_members_are_those_of_the_schema():
    published = definitions()
    # Ours also stands for its two kinds, each of which adds a member.
    names = OURS.keys() & published.keys() - {"ResourceContents"}
    assert len(names) > 30
    for name in names:
        fields = msgspec.structs.fields(OURS[name])
        apart = JUDGED_APART | {OURS[name].__struct_config__.tag_field}
        ours = {field.encode_name for field in fields} - apart
        assert ours == published[name]["properties"].keys() - apart, name
        required = {field.encode_name for field in fields if field.required}
        assert required == set(published[name].get("required", ())) - apart, name


def test_every_published_example_fits():
    examples = [
        path
        for path in (PUBLISHED / "2026-07-28" / "examples").glob("*/*.json")
        if path.parent.name in OURS
    ]
    assert len(examples) > 30
    for path in examples:
        assert shapes.misfit(json.loads(path.read_text()), OURS[path.parent.name]) is None, path


@pytest.mark.parametrize(
    ("value", "fits"),
    [
        ({"uri": "a:b", "name": "n", "size": 2.0, "extra": None}, True),
        ({"uri": "a:b", "name": "n", "size": 10**30}, True),
        ({"uri": "a:b", "name": "n", "size": 2.5}, False),
        ({"uri": "a:b", "name": "n", "size": True}, False),
        ({"uri": "a:b", "name": "n", "title": None}, False),
    ],
)
def test_values_are_typed_as_json_schema_types_them(value, fits):
    assert (shapes.misfit(value, shapes.Resource) is None) is fits
