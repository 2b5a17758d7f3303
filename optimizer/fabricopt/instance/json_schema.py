"""The JSON Schema of an instance, for editors. `scripts/reference` saves it.

pydantic generates the sections and their keys. This module adds the help texts, the other
spellings that the loader accepts, and the keys whose shape depends on a `kind`. Units and rules
between keys are left to the loader.
"""

import json
import re
from collections.abc import Iterable, Mapping

from pydantic.json_schema import models_json_schema

from fabricopt.catalog import keys as parts
from fabricopt.catalog.catalog import load_catalog
from fabricopt.checkpoints.config import CONFIG_ONLY_KEYS
from fabricopt.checkpoints.inline_schema import nested_dimensions
from fabricopt.checkpoints.lookup import catalog_llms
from fabricopt.fleet.keys import read_kind
from fabricopt.instance.fields import Key, Section
from fabricopt.instance.key_text import default_text, takes, written_default
from fabricopt.instance.keys import TRAINING_ONLY_KEYS, InstanceKeys
from fabricopt.instance.quantities import USD
from fabricopt.instance.readers import Json, Reader, amount, any_case, spellings
from fabricopt_models.hardware.parts import Server, Switch

_NULL: Json = {"type": "null"}
# An editor reads `{gpus: 1,024}` as `gpus: 1` and an empty key `024`.
_END_OF_A_NUMBER = {"^[0-9]": _NULL}


def instance_schema(dimensions: Mapping[str, str]) -> Json:
    """`dimensions` describes each inline dimension of a model."""
    roots: list[type[Section]] = [InstanceKeys, *parts.KINDS.values()]
    sections = models_json_schema(
        [(root, "validation") for root in roots], ref_template="#/definitions/{model}"
    )[1]["$defs"]
    keys = {(key.owner.__name__, key.path[-1]): key for root in roots for key in root.walk()}
    for (section, name), key in keys.items():
        properties = sections[section]["properties"]
        properties[name] = _with_help(key, properties[name])
    definitions = {name: _in_any_spelling(name, section) for name, section in sections.items()}
    lengths = [{"required": ["input_tokens", "output_tokens"]}, {"required": ["trace"]}]
    definitions["ServingKeys"]["then"]["anyOf"] = lengths
    own_path = {"description": "path of this schema", "type": "string"}
    definitions["InstanceKeys"]["properties"]["$schema"] = own_path
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # the draft that editors know best
        "$comment": "An instance of fabricopt. `fabricopt schema` prints this file.",
        "type": "object",
        "allOf": [_ref("InstanceKeys")],
        "definitions": definitions | _open_shapes(dimensions),
    }


def _ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def _key_pattern(*names: str) -> str:
    return f"^({'|'.join('[ _-]'.join(map(any_case, name.split('_'))) for name in names)})"


def _in_any_spelling(title: str, section: Json) -> Json:
    """Keys match in any letter case, and may be dotted as in `size.gpus: 64`."""
    names = section["properties"]
    patterns = {f"{_key_pattern(name)}$": _ref(f"{title}/properties/{name}") for name in names}
    section["patternProperties"] = patterns | {rf"{_key_pattern(*names)}\.": {}} | _END_OF_A_NUMBER
    if required := section.pop("required", None):  # `required` knows only the regular spelling
        section["if"] = {"propertyNames": {"pattern": "^[a-z_$]+$"}}
        section["then"] = {"required": required}
    return {name: value for name, value in section.items() if name not in ("title", "description")}


def _with_help(key: Key, generated: Json) -> Json:
    """Adds what an editor shows on hovering, and the values that it offers."""
    own_forms = _forms_read_later(key)
    reader = None if own_forms else key.reader
    forms = own_forms or generated.get("anyOf") or [{"$ref": generated["$ref"]}]
    meaning, default = key.field.description, default_text(key)
    lines = [meaning, f"Takes: {takes(key)}" if reader else "", default and f"Default: {default}"]
    schema: Json = {"description": re.sub("[`*]", "", "\n\n".join(filter(None, lines)))}
    if (value := written_default(key)) is not None:
        schema["default"] = value
    if examples := _catalog_ids(key) or key.field.examples or (reader and reader.examples):
        offered = [json.loads(str(e)) if re.fullmatch(r"[\d.]+", str(e)) else e for e in examples]
        schema["examples"] = offered
        for form in forms:
            if "items" in form:  # inside a list, editors look among the items' forms
                form["items"]["anyOf"][0]["examples"] = offered
    return schema | {"anyOf": forms if _NULL in forms else [*forms, _NULL]}


def _catalog_ids(key: Key) -> list[str]:
    """These are offered but not required, since the user may have parts of their own."""
    catalog = load_catalog()
    servers, switches = ([part.id for part in catalog.of_kind(each)] for each in (Server, Switch))
    ids = {"server": servers, "switch": switches, "like": servers + switches}
    ids |= {"spine_switch": switches}
    ids |= {"model": list(catalog_llms()), "gpu": list(catalog.gpus)}
    return ids.get(key.path[-1], [])


def _forms_read_later(key: Key) -> list[Json]:
    """The loader checks these keys after pydantic has, so pydantic does not know their shapes."""
    price, workload = amount(USD).forms, _ref("Workload")
    breaks = {
        "description": "quantity breaks: each least quantity with its unit price",
        "type": "object",
        "propertyNames": {"pattern": "^([0-9]|includes$)"},
        "properties": {
            "includes": {"description": "parts in a server's price", "type": ["array", "string"]}
        },
        "additionalProperties": {"anyOf": [*price, _NULL]},
    }
    forms: dict[str, list[Json]] = {
        "workload": [workload],
        "workloads": [{"type": "array", "minItems": 1, "items": workload}, _by_name(workload)],
        "model": [{"type": "string"}, _ref("Model")],
        # A dotted key may reach into a part, as in `hgx-h100.nics: 4`.
        "parts": [_by_name(_ref("Part")) | {"patternProperties": {r"\.[A-Za-z_]+$": {}}}],
        "kind": list(parts.read_kind.forms) if issubclass(key.owner, parts.PartKeys) else [],
        "prices": [_by_name(*price, breaks)],
        "calibration": [{"type": "string"}, {"type": "object", "required": ["format"]}],
    }
    return forms.get(key.path[-1], [])


def _by_name(*forms: Json) -> Json:
    return {"type": "object", "additionalProperties": {"anyOf": [*forms, _NULL]}}


def _open_shapes(dimensions: Mapping[str, str]) -> dict[str, Json]:
    """With `if` in place of `anyOf`, an editor completes and checks the keys of one kind only."""
    is_training = _is_kind("training", read_kind, TRAINING_ONLY_KEYS)
    # A part without `kind` has that of the part that it starts from, so any will do.
    part: Json = {"anyOf": [_ref(section.__name__) for section in parts.KINDS.values()]}
    for kind, section in reversed(parts.KINDS.items()):
        part = {"if": _is_kind(kind, parts.read_kind), "then": _ref(section.__name__), "else": part}
    nested = nested_dimensions()
    inline = {
        "properties": {
            key: {"description": text, **nested.get(key, {})} for key, text in dimensions.items()
        },
        "patternProperties": _END_OF_A_NUMBER,
        "additionalProperties": False,
    }
    is_config = _has_key(*CONFIG_ONLY_KEYS, "num_hidden_layers")
    return {
        "Workload": {"if": is_training, "then": _ref("TrainingKeys"), "else": _ref("ServingKeys")},
        "Part": part,
        "Model": {"type": "object", "if": is_config, "then": {}, "else": inline},
    }


def _has_key(*names: str) -> Json:
    return {"not": {"propertyNames": {"not": {"pattern": f"{_key_pattern(*names)}$"}}}}


def _is_kind(kind: str, read: Reader, own_keys: Iterable[str] = ()) -> Json:
    """Matches a group whose `kind` says so, or that has no `kind` and one of its `own_keys`."""
    value = {"pattern": f"^({spellings(word for word in read.words if read(word) == kind)})$"}
    return {"patternProperties": {f"{_key_pattern('kind')}$": value}} | _has_key("kind", *own_keys)
