"""What a set of ids looks like, and how else a source could spell it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

_KINDS = str.maketrans(digits + ascii_lowercase + ascii_uppercase, "0" * 10 + "a" * 26 + "A" * 26)
_PREFIX = re.compile(r"(?:[A-Za-z]+[-_:/#. ]+)+(?:[A-Za-z]+(?=\d+$))?|[A-Za-z#]+(?=\d+$)")


@dataclass(frozen=True)
class Ids:
    """What one side's ids would be, under some changes to its source."""

    texts: frozenset[str]
    changes: dict[str, Any] = field(default_factory=dict)
    doubt: int = 0  # how far-fetched they are

    @cached_property
    def prefix(self) -> str:
        found = _PREFIX.match(min(self.texts)) if len(self.texts) > 1 else None
        return found[0] if found and max(self.texts).startswith(found[0]) else ""

    @cached_property
    def _kinds(self) -> dict[str, float]:
        """For each kind of character after the prefix, the share of the ids that have it."""
        some = sorted(self.texts)[:: len(self.texts) // 500 + 1]
        counts = Counter(kind for text in some for kind in set(text[len(self.prefix) :].translate(_KINDS)))
        return {kind: count / len(some) for kind, count in counts.items()}

    def resembles(self, other: "Ids") -> bool:
        ours, theirs = self._kinds, other._kinds
        gaps = (abs(ours.get(kind, 0) - theirs.get(kind, 0)) for kind in ours | theirs)
        return self.prefix == other.prefix and max(gaps, default=0) < 0.8

    def spellings(self) -> Iterator["Ids"]:
        forms = [self]
        for prefix in accumulate(re.findall(r"[A-Za-z]+[^A-Za-z]*|[^A-Za-z]+", self.prefix)[:4]):
            bare = frozenset(text.removeprefix(prefix) for text in self.texts)
            forms.append(Ids(bare, self.changes | {"id_prefix": prefix}, self.doubt + 1))
        for form in forms:
            yield form
            if (lower := frozenset(map(str.lower, form.texts))) != form.texts:
                yield Ids(lower, form.changes | {"id_case": "lower"}, form.doubt + 1)
