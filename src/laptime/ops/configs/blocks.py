"""The block format of Paddle's operator tester."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...errors import LaptimeError, suggest
from ...inputs.attributes import typed
from .spec import INPUT_KEYS, InputSpec, Located, Spec, at, parse_value

_TOKEN = re.compile(
    r"""(?P<line>\n)|[^\S\n]+|(?:\#|//)[^\n]*|(?P<token>"[^"\n]*"|[{}:;,=]|[^\s{}:;,=\#]+)"""
)
_KEYS = ("op_type", "input", "attrs", "device_id", "repeat", "profile", "print_debug_string")
_MORE_KEYS = ("name", "dtype", "threads", "cache", "backward", "atol")
_MARKS = ("{", "}", ":", ";", ",", "=", "")


class _Token(NamedTuple):
    text: str
    line: int


def read_blocks(text: str, path: Path) -> list[Spec]:
    return list(_Parser(text, path).blocks())


class _Parser:
    """Every step takes a token or raises, so no text can make it loop."""

    def __init__(self, text: str, path: Path) -> None:
        self._path = path
        self._tokens, line = [], 1
        for match in _TOKEN.finditer(text):
            line += bool(match["line"])
            if match["token"]:
                self._tokens.append(_Token(match["token"], line))
        self._tokens += [_Token("", line)] * 3
        self._tokens.reverse()

    def blocks(self) -> Iterator[Spec]:
        while self._skip(";", ","):
            spec = Spec(self._where(), dialect="operators")
            for key, where in self._entries("block"):
                with at(where):
                    self._block_entry(spec, key.lower(), where)
            if not spec.op:
                raise Located(f"{spec.where}: the block has no op_type; add one")
            yield spec

    def _block_entry(self, spec: Spec, key: str, where: str) -> None:
        if key == "input":
            self._input(spec, where)
        elif key == "attrs":
            for name, place in self._entries("attrs block"):
                spec.attrs[name], spec.places[name] = parse_value(self._value(name)), place
        elif key == "op_type":
            spec.op, spec.where = self._value(key).strip('"'), where
        elif key == "device_id":
            number = typed(key, parse_value(self._value(key)), "int")
            spec.set("device", "cpu" if number < 0 else f"cuda:{number}")
        elif key in (*_KEYS, *_MORE_KEYS):
            spec.set(key.replace("print_debug_string", "debug"), parse_value(self._value(key)))
        else:
            raise LaptimeError(f"a block has no key {key[:60]}. {suggest(key, _KEYS)}")

    def _input(self, spec: Spec, where: str) -> None:
        found = InputSpec(where)
        for key, place in self._entries("input"):
            with at(place):
                if key.lower() not in INPUT_KEYS:
                    raise LaptimeError(
                        f"an input has no key {key[:60]}. {suggest(key, INPUT_KEYS)}"
                    )
                value = self._value(key).strip('"')
                listed = key.lower() == "values"
                found.set(key.lower(), parse_value(value) if listed else value, self._path.parent)
        if found.name and any(found.name == earlier.name for earlier in spec.inputs):
            spec.notes.append(f"{where}: input {found.name} is given again; the first one counts")
        else:
            spec.inputs.append(found)

    def _entries(self, what: str) -> Iterator[tuple[str, str]]:
        """Each key inside a pair of braces, with its place. The caller takes its value."""
        opened = self._where()
        if self._next.text != "{":
            raise Located(f"{opened}: expected the {{ of a {what}, not {self._shown()}")
        self._tokens.pop()
        while self._skip(";", ",") != "}":
            if not self._next.text:
                raise Located(f"{opened}: this {what} is never closed; add a }}")
            if self._next.text in _MARKS:
                raise Located(f"{self._where()}: expected a key or a }}, not {self._shown()}")
            where, key = self._where(), self._tokens.pop().text
            self._skip(":", "=")
            yield key, where
        self._tokens.pop()

    def _value(self, key: str) -> str:
        if self._next.text == "{":
            return self._braced()
        if self._next.text == ";":
            return ""
        if self._next.text in _MARKS or self._is_key(1):
            raise Located(f'{self._where()}: {key[:60]} has no value; write "" for an empty one')
        line, parts = self._next.line, [self._tokens.pop().text]
        while True:
            after = self._tokens[-2].text
            if self._next.text == ":" == after:  # As in aten::add.
                parts += [self._tokens.pop().text for _ in range(2)]
                parts += [self._tokens.pop().text] if self._next.text not in _MARKS else []
            elif self._next.text == "," and after not in _MARKS and not self._is_key(2):
                parts += [self._tokens.pop().text for _ in range(2)]
            elif self._next.line == line and re.fullmatch(
                r"[])]|x\d*|\d[\dx]*[])]?", self._next.text
            ):
                if self._is_key(1):
                    return "".join(parts)
                joined = parts[-1].endswith("x") or not self._next.text[0].isdigit()
                parts += ["" if joined else ",", self._tokens.pop().text]
            else:
                return "".join(parts)

    def _is_key(self, ahead: int) -> bool:
        """Whether the token so far ahead is followed by a single colon."""
        following = [token.text for token in self._tokens[-ahead - 2 : -ahead]]
        return following[-1:] == [":"] and following != [":", ":"]

    def _braced(self) -> str:
        opened, parts, depth = self._where(), list[str](), 0
        while depth or not parts:
            if self._next.text in ("", ":", ";"):
                raise Located(f"{opened}: a {{ is never closed; write a lod as {{{{0, 2, 5}}}}")
            parts.append(self._tokens.pop().text)
            depth += (parts[-1] == "{") - (parts[-1] == "}")
        return " ".join(parts)

    @property
    def _next(self) -> _Token:
        return self._tokens[-1]

    def _skip(self, *marks: str) -> str:
        while self._next.text in marks:
            self._tokens.pop()
        return self._next.text

    def _where(self) -> str:
        return f"{self._path}:{self._next.line}"

    def _shown(self) -> str:
        return repr(self._next.text[:60]) if self._next.text else "the end of the file"
