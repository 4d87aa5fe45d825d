"""The JSON of Paddle's API benchmarks."""

import json
import re
from pathlib import Path
from typing import Any

from ...errors import LaptimeError, suggest
from .spec import InputSpec, Located, Spec, at, parse_value

_DYNAMIC_SIZE = 16
_KEYS = ("op", "param_info", "repeat", "atol", "config_id", "dtype", "threads", "cache", "backward")
_TENSORS = ("variable", "tensor")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\n]')


class _Object(dict[str, Any]):
    where = ""


def read_json(text: str, path: Path) -> list[Spec]:
    # Objects are made in the order in which they close.
    lines, opened, line = [], [], 1
    for token in _STRING_OR_BRACE.findall(text):
        line += token == "\n"
        if token == "{":
            opened.append(line)
        elif token == "}" and opened:
            lines.append(opened.pop())
    places = iter(lines)

    def located(pairs: list[tuple[str, Any]]) -> _Object:
        made = _Object(pairs)
        made.where = f"{path}:{next(places, 1)}"
        if len(made) < len(pairs):
            raise Located(f"{made.where}: a key is given twice in this object; keep one")
        return made

    try:
        document = json.loads(text, object_pairs_hook=located)
    except json.JSONDecodeError as error:
        raise LaptimeError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise LaptimeError(f"{path}: its nesting or a number is past what a config needs") from None
    cases = document if isinstance(document, list) else [document]
    if not all(isinstance(case, _Object) for case in cases):
        raise LaptimeError(f'{path}: expected a list of objects with "op" and "param_info"')
    return [_case(case, path.parent) for case in cases]


def _case(case: _Object, folder: Path) -> Spec:
    spec = Spec(case.where, dialect="api")
    with at(case.where):
        if "format_version" in case:
            raise LaptimeError("this is a result file, not a config; open it with laptime.load")
        for key, value in case.items():
            if key.lower() not in _KEYS:
                raise LaptimeError(f"a case has no key {key[:60]}. {suggest(key, _KEYS)}")
            if key.lower() not in ("param_info", "config_id"):
                spec.set(key.lower(), parse_value(value) if isinstance(value, str) else value)
        parameters = next((v for key, v in case.items() if key.lower() == "param_info"), None)
        if not spec.op or not isinstance(parameters, _Object):
            raise LaptimeError('a case needs "op", and "param_info" as an object')
        for name, parameter in parameters.items():
            _parameter(spec, name, parameter, folder)
    return spec


def _parameter(spec: Spec, name: str, parameter: Any, folder: Path) -> None:
    if not isinstance(parameter, _Object):
        raise LaptimeError(f'{name[:60]} must be an object with a "type"')
    with at(parameter.where):
        kind = str(parameter.get("type", "")).strip().lower()
        if "shape" in parameter and kind not in _TENSORS:
            raise LaptimeError(f'{name[:60]} has a shape, so its "type" must be "Variable"')
        if kind in (f"list<{tensor}>" for tensor in _TENSORS):
            members = [key for key in parameter if key != "type"]
            # Sorted keys put x10 before x2.
            for key in sorted(members, key=lambda key: (len(key), key)):
                _parameter(spec, key, parameter[key], folder)
            return
        known = (
            ("type", "dtype", "shape", "lod", "initializer")
            if kind in _TENSORS
            else ("type", "value")
        )
        for key in parameter.keys() - set(known):
            raise LaptimeError(f"{name[:60]} cannot have the key {key[:60]}. {suggest(key, known)}")
        if kind in _TENSORS:
            spec.inputs.append(_input(name, parameter, folder))
        elif "value" not in parameter:
            raise LaptimeError(f'{name[:60]} has no "value"; add one')
        else:
            value = parameter["value"]
            spec.attrs[name] = parse_value(value) if isinstance(value, str) else value
            spec.places[name] = parameter.where


def _input(name: str, parameter: _Object, folder: Path) -> InputSpec:
    found = InputSpec(parameter.where, name)
    for key, given in parameter.items():
        value = parse_value(given) if key == "shape" and isinstance(given, str) else given
        if key == "shape" and isinstance(value, list):
            value = [_DYNAMIC_SIZE if size == -1 else size for size in value]
        if key != "type":
            found.set(key, value, folder)
    return found
