"""Splitting text into the terms of headers.toml and cells.toml."""

import difflib
import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

LONGEST_TEXT = 200
_LONGEST_SPELLING = 8
_HAN = "\u3400-\u9fff"
_TOKEN = re.compile(rf"\d+(?:\.\d+)?|[{_HAN}%#(\[)\]]|[^\W\d_{_HAN}]+")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)(?=\b|_|day)")
_LOWER, _UPPER = "[a-z\u0430-\u044f]", "[A-Z\u0410-\u042f]"
_CAMEL = re.compile(rf"(?<={_LOWER}{{2}})(?={_UPPER})|(?<=[A-Z]{{2}})(?=[A-Z][a-z]{{2}})")
_ANY_MATERIAL = ("binder", "aggregate", "limestone", "fa", "s")
_HAS_DIGIT = re.compile(r"[1-9]")


class Word(NamedTuple):
    """A stretch of a header and the term that it spells. Its `kind` is a section of headers.toml,
    "number" or "unknown". An `aside` is in brackets."""

    text: str
    kind: str
    term: str = ""
    aside: bool = False
    misspelt: bool = False

    @property
    def names_material(self) -> bool:
        return self.kind in ("materials", "roles") or self.term in _ANY_MATERIAL


def tokens(text: str) -> list[str]:
    """Words, numbers and brackets, in lower case and without accents."""
    text = unicodedata.normalize("NFKD", _CAMEL.sub(" ", text[:LONGEST_TEXT])).casefold()
    if not text.isascii():
        text = "".join(c for c in text if not unicodedata.combining(c))
        text = text.replace("\u0131", "i").replace("ł", "l")
    return _TOKEN.findall(_ORDINAL.sub(" ", text))


@lru_cache(maxsize=4096)
def key(text: str) -> str:
    """The letters and digits of `text`: what two spellings of one thing share."""
    return "".join(token for token in tokens(text) if token not in "()[]#")


def snake_case(text: str) -> str:
    """A column name made of the user's own words."""
    text = unicodedata.normalize("NFKC", _CAMEL.sub(" ", text)).replace("%", " pct ")
    return "_".join(re.findall(r"[^\W_]+", text.lower()))


@cache
def data(name: str) -> dict[str, Any]:
    """The content of one of the vocabulary's files."""
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def cell_words(*groups: str) -> frozenset[str]:
    """The keys of these lists in cells.toml."""
    return frozenset(key(word) for group in groups for word in data("cells")[group].split(","))


def is_blank(value: object) -> bool:
    """Whether a cell is empty, or says that it has no value: "-", "n/a", "pending"."""
    if not isinstance(value, str) or _HAS_DIGIT.search(value):
        return isinstance(value, str) and value[:4].lower() == "due "
    return not key(value) or key(value) in cell_words("blank", "lost", "error")


def mentions(text: str, group: str) -> bool:
    """Whether `text` holds a word of one of the `within` lists in cells.toml."""
    spaced = f" {' '.join(tokens(text))} "
    return any(word in spaced for word in _within(group))


@lru_cache(maxsize=8192)
def words(text: str, *, forgiving: bool = True) -> tuple[Word, ...]:
    """The terms in a header, taking the longest spelling at each place.

    If `forgiving`, an unknown word may be a compound of known ones or a slip of the keyboard.
    """
    parts, asides, lexicon = [], [], _lexicon()
    depth = -text.startswith(("(", "["))  # A header that is all in brackets is no aside.
    for token in tokens(text):
        if token in "([)]":
            depth = max(depth + (1 if token in "([" else -1), 0)
        else:
            parts.append(token)
            asides.append(depth > 0)
    found, start = list[Word](), 0
    while start < len(parts):
        for end in range(min(len(parts), start + _LONGEST_SPELLING), start, -1):
            spelling = "".join(parts[start:end])
            singular = spelling.removesuffix("s") if len(parts[end - 1]) > 3 else spelling
            entry = lexicon.get(spelling) or lexicon.get(singular)
            if entry and asides[start] == asides[end - 1]:
                found.append(Word(" ".join(parts[start:end]), *entry, asides[start]))
                break
        else:
            found += _unlisted(parts[start], asides[start], forgiving)
        start = end
    return tuple(found)


@cache
def _within(group: str) -> list[str]:
    return [f" {' '.join(tokens(word))} " for word in data("cells")["within"][group].split(",")]


@cache
def _lexicon() -> dict[str, tuple[str, str]]:
    return {
        "".join(tokens(spelling)): (kind, term)
        for kind in ("materials", "roles", "subjects", "qualifiers", "units")
        for term, entry in data("headers")[kind].items()
        for spelling in entry.split(",")
    }


def _unlisted(token: str, aside: bool, forgiving: bool) -> list[Word]:
    if token[0].isdecimal() or not forgiving or len(token) < 5:
        return [Word(token, "number" if token[0].isdecimal() else "unknown", "", aside)]
    if parts := _compound(token):
        return [Word(part, *_lexicon()[part], aside) for part in parts]
    known = (word for word, (kind, _) in _lexicon().items() if kind in ("materials", "subjects"))
    near = [word for word in known if word[0] == token[0] and len(word) >= 5]
    swaps = (token[:i] + token[i + 1] + token[i] + token[i + 2 :] for i in range(len(token) - 1))
    close = [s for s in swaps if s in near] or difflib.get_close_matches(token, near, 1, 0.83)
    kind, term = _lexicon()[close[0]] if close else ("unknown", "")
    return [Word(token, kind, term, aside, misspelt=bool(close))]


@lru_cache(maxsize=4096)
def _compound(token: str) -> tuple[str, ...]:
    """Known words that make up `token`, as in "Zementgehalt"; a joining s is passed over."""
    if token in _lexicon():
        return (token,)
    for cut in (cut for cut in range(len(token) - 3, 2, -1) if token[:cut] in _lexicon()):
        for rest in (token[cut:], token[cut:].removeprefix("s")):
            if len(rest) >= 3 and (others := _compound(rest)):
                return (token[:cut], *others)
    return ()
