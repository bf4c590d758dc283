"""A YAML file as plain data that remembers its lines.

Every value stays the text that was typed, and each setting decides what its text means. YAML's own guesses
would turn the country NO into false, the code 007 into 7 and the version 1.10 into 1.1.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import yaml

Place = tuple[str | int, ...]

_NULL = ("", "~", "null", "Null", "NULL")
_VARIABLE = re.compile(r"\$(\$)(?=\{)|\$\{(\w+)(?::-([^}]*))?\}|\$\{")
_BARE_VARIABLE = re.compile(r"\$[A-Z][A-Z0-9_]+")
_MAX_VALUES = 300_000  # aliases can multiply a small file without end
_QUOTE = "put quotes around"
_ODD_SPACE = "it has a non-breaking or other unusual space; type a plain one"
# Such a space in the indentation, or after a key's colon.
_ODD_SPACING = re.compile(r"""[ -]*(?:(?:[\w.*-]+|"[^"]*"|'[^']*'): *)?[^\S\t\r ]""")
# What a line that YAML refuses looks like, and what its writer has to do.
_SYNTAX_ADVICE = {
    r"^ *\t": "indent with spaces, not tabs",
    r"[^\S\t ]": _ODD_SPACE,
    r"^```": "remove the ``` lines that were copied with it",
    r"(^|[\s\[{,])\*": f'{_QUOTE} a name or value that starts with *, as in "*"',
    r"[\[{].*[\s,\[]\$\{|\[\$\{": f'inside brackets, {_QUOTE} a variable, as in "${{NAME}}"',
    r'"[^"]*\\': "a backslash needs 'single quotes' around its value",
    r"^\s*[\w-]+(:\S|\s*=)": "write a setting as `key: value`, with a space after the colon",
    r"": f"check its indentation and brackets, and {_QUOTE} a value that has `: ` or starts with a symbol",
}


class Mistake(NamedTuple):
    line: int
    place: Place
    text: str

    def __str__(self) -> str:
        path = "".join(map(_path_part, self.place)).removeprefix(".")
        return ": ".join(filter(None, (f"line {self.line}" if self.line else "", path, self.text)))


def _path_part(part: str | int) -> str:
    if isinstance(part, int):
        return f"[{part}]"
    name, *rest = re.split(r"[:=]", part, maxsplit=1)  # in `token:abc` the value has become part of the key
    if rest:
        return f".{name}…"
    return f".{name}" if re.fullmatch(r"[\w-]+", name) else f".{name!r}"


class Document:
    def __init__(self, source: bytes, environment: Mapping[str, str]):
        self.mistakes: list[Mistake] = []
        self.typed: dict[Place, str] = {}  # each value before its variables were filled in
        self.data: Any = None
        self._lines: dict[Place, int] = {}
        self._noted: set[Place] = set()
        self._environment = environment
        for number, text in enumerate(source.decode("utf-8-sig", "replace").split("\n"), 1):
            if _ODD_SPACING.match(
                text
            ):  # YAML takes it for a letter, and fails on a later line or not at all
                self.mistakes.append(Mistake(number, (), f"YAML cannot read this; {_ODD_SPACE}"))
                return
        try:
            root = yaml.compose(source, yaml.CBaseLoader)
            self.data = root and self._read(root, ())
        except yaml.MarkedYAMLError as error:
            self.mistakes.append(_syntax_mistake(error, source))
        except yaml.reader.ReaderError as error:
            line = source.count(b"\n", 0, error.position) + 1
            self.mistakes.append(Mistake(line, (), "this is not plain text; save the file as UTF-8"))
        except RecursionError:
            self.mistakes = [Mistake(0, (), "its aliases repeat without end, or it is nested too deeply")]

    def __contains__(self, place: Place) -> bool:
        return place in self._lines

    def note(self, place: Place, text: str) -> None:
        """Records a mistake, unless this place already has one."""
        if place not in self._noted:
            self._noted.add(place)
            self.mistakes.append(Mistake(self._line_of(place), place, text))

    def _line_of(self, place: Place) -> int:
        """Returns the line of the place, or else of the nearest section around it that is in the file."""
        for length in range(len(place), -1, -1):
            if line := self._lines.get(place[:length]):
                return line
        return 0

    def _read(self, node: yaml.Node, place: Place) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        if len(self._lines) > _MAX_VALUES:
            raise RecursionError
        if node.tag.startswith("!"):
            self.note(place, f"{_QUOTE} a value that starts with !")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*place, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if not node.style and node.value in _NULL:
            return None
        # Otherwise the name of a secret would be taken as the secret.
        if _BARE_VARIABLE.fullmatch(node.value):
            self.note(place, 'a variable needs braces, as in "${NAME}"')
        self.typed[place] = node.value
        text = _VARIABLE.sub(lambda found: self._variable(found, place), node.value)
        return None if node.value and not text else text

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                self.mistakes.append(Mistake(line, (), f"{_QUOTE} text that starts with a bracket"))
            elif node.flow_style and value.value == "" and not value.style:  # the key may be half a secret
                advice = f"put a space after each colon, and {_QUOTE} a value that has a comma"
                self.mistakes.append(Mistake(line, (), f"an entry in braces has no value; {advice}"))
            elif key.value in own:
                again = f"already set on line {self._lines[*place, key.value]}; keep one of the two"
                self.mistakes.append(Mistake(line, (*place, key.value), again))
            else:
                self._lines[*place, key.value] = line
                own[key.value] = self._read(value, (*place, key.value))
        return self._inherited(own.pop("<<", []), place) | own

    def _inherited(self, merged: Any, place: Place) -> dict[str, Any]:
        parents = merged if isinstance(merged, list) else [merged]
        if not all(isinstance(parent, dict) for parent in parents):
            self.note((*place, "<<"), "only keys and their values can be merged")
            return {}
        return {key: value for parent in reversed(parents) for key, value in parent.items()}

    def _variable(self, found: re.Match[str], place: Place) -> str:
        escaped, name, default = found.groups()
        # An empty variable counts as unset: a secret that failed to arrive must not select a default.
        value = escaped or (name and self._environment.get(name)) or default
        if value is not None:
            return value
        if name:
            problem = f"the environment variable {name} is not set; set it, or write ${{{name}:-default}}"
        else:
            problem = "write a variable as ${NAME} or ${NAME:-default}, and a plain ${ as $${"
        self._noted.add(place)
        self.mistakes.append(Mistake(self._lines[place], place, problem))
        return found[0]


def _syntax_mistake(error: yaml.MarkedYAMLError, source: bytes) -> Mistake:
    """Rewords a syntax error, since the parser's own message may quote a secret."""
    unfinished = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
    mark = error.context_mark if unfinished else error.problem_mark
    number = mark.line if mark else 0
    line = b"".join(source.splitlines()[number : number + 1]).decode("utf-8-sig", "replace")
    advice = next(advice for looks, advice in _SYNTAX_ADVICE.items() if re.search(looks, line))
    if "single document" in (error.context or ""):
        advice = "remove the `---` that starts a second document"
    return Mistake(number + 1, (), f"YAML cannot read this; {advice}")
