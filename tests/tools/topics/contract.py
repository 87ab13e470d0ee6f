"""Validates records against the JSON Schemas of schemas/asyncapi.yaml."""

import json
from typing import Any

import jsonschema_rs
import yaml  # type: ignore[import-untyped]
from local_server import ROOT


def _forbid_unknown_fields(schema: dict[str, Any]) -> dict[str, Any]:
    """The published schemas allow later fields, but a field that they omit must fail a test."""
    return {"additionalProperties": False, **schema} if "properties" in schema else schema


def _load_components(name: str) -> Any:
    document = yaml.load((ROOT / "schemas" / name).read_text(), yaml.CSafeLoader)
    text = json.dumps(document["components"], default=str).replace("openapi.yaml#", "#")
    return json.loads(text, object_hook=_forbid_unknown_fields)


_COMPONENTS = _load_components("asyncapi.yaml")
_SCHEMAS = _load_components("openapi.yaml")["schemas"] | _COMPONENTS["schemas"]


def validate_part(message: str, part: str, values: list[Any]) -> None:
    """`part` is `payload`, `headers` or `key`."""
    definition = _COMPONENTS["messages"][message]
    schema = definition["bindings"]["kafka"]["key"] if part == "key" else definition[part]
    validator = jsonschema_rs.validator_for(
        schema | {"components": {"schemas": _SCHEMAS}}, validate_formats=True
    )
    for value in values:
        validator.validate(value)
