"""Telling a table's data from its summaries, footnotes, repeated headers and unused rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Ints
from curecast.reader.cells import latest
from curecast.reader.evidence import has_digits
from curecast.reader.headers import AMOUNTS, DATES, FIGURES, RESULTS, read_header
from curecast.reader.specimens import parse_specimen
from curecast.reader.table import Line, SheetColumn, Table
from curecast.reader.typed import as_text, is_date, to_number
from curecast.reader.vocabulary import cell_words, is_blank, key
from curecast.register.grades import find_grade

EXAMPLE = "EXAMPLE"
_LABELS = ("summary", "short_summary", "footnote")
_AFTER_LABEL = re.compile(r"[:：(=]| of (?=all|the)| strength| value| \d+ ?d")
_CODE = re.compile(r"\S*\d\S*")
_DITTO_MARKS = ('"', "''", ",,", "〃", "”", "„")
_MAX_FOOT_ROWS = 40
# What a title can state for the rows below it, unless a column's header has that or these terms.
_TOPICS = {"dated": [], "mix": [], "class": ["specified"], "size": []}
_TOPICS["age"] = ["test", "test_date", "aged"]


def keep_data(table: Table) -> None:
    """Leave only the rows of data, with what the lines above and among them state."""
    if not table.columns or not len(table):
        return
    filled = np.array([column.filled for column in table.columns])
    keep, why = np.asarray(filled.any(axis=0)), np.full(len(table), "", dtype=object)
    if not table.verbatim and any(column.raw.dtype == object for column in table.columns):
        _mark_notes(table, filled.sum(axis=0), why)
        _mark_labelled(table, filled, why)
        if (names := table.first("batch")) and len(table) > 1 and names.shown(0) == EXAMPLE:
            why[0] = "the template's example"
        why[again := _repeated(table)] = "the header again"
        why[_statistics(table, keep & (why == ""))] = "a statistic of the rows above"
        keep &= (why == "") & ~table.every_cell(lambda cell: not as_text(cell).strip("-–—_=:"))
        note = "skipped {rows} (a summary or a note, not a batch)."
        table.flag((why != "") & ~again, "row skipped", why, note)
        table.flag(again, "row skipped", why)
    if table.sheet.headers is None:
        _add_titles(table, np.flatnonzero(why).tolist(), keep)
    for number, column in enumerate(table.keep(keep).columns):
        loose = column.kind != "strength_mpa" and not table.verbatim
        if loose and (dittos := column.matching(_is_ditto, "ditto")).any():
            above = column.raw[latest(column.filled & ~dittos)]
            table.columns[number] = replace(column, raw=np.where(dittos, above, column.raw))


def drop_unused(table: Table) -> None:
    """Drop the rows that were numbered in advance, and hold nothing but formulas' zeros."""
    if table.verbatim or not table.first("cast_date", *AMOUNTS) or len(table) < 4:
        return
    used, zero = table.filled("location"), table.any_of()
    used |= table.any_of(~np.isnat(column.dates.in_order("dmy")) for column in table.of(*DATES))
    for column in table.of(*RESULTS, *AMOUNTS) if not used.all() else ():
        values, unread, _ = column.numbers()
        used |= (np.nan_to_num(values) != 0) | (False if unread is None else unread)
        zero |= (values == 0) & (column.kind in RESULTS)
    trailing = (np.arange(len(table)) > latest(used)[-1]) & used.any()
    zeros, bare = trailing & zero, trailing & ~table.filled("mix_code", "strength_class")
    unused = (zeros & (zeros.sum() > 1)) | (bare & (bare.sum() >= 5))
    if (names := table.first("batch")) and used.any() and (zero & ~used).sum() > 2:
        unused |= zero & names.filled & ~np.isin(names.coded[0], names.coded[0][used])
    table.flag(unused, "row skipped", "numbered in advance", "skipped {rows} (not yet used).")
    table.keep(~unused)


def label_of(text: str) -> str:
    """Which of the lists of row labels `text` is in, if any."""
    start = "" if _CODE.fullmatch(text) else key(_AFTER_LABEL.split(text.lower(), 1)[0])
    return next((group for group in _LABELS if start in cell_words(group)), "")


def _is_ditto(value: str) -> bool:
    spelling = value.strip("-. ").lower().replace(" ", "")
    return value in _DITTO_MARKS or (spelling in cell_words("ditto") and value != "DO")


def _mark_labelled(table: Table, filled: Flags, why: np.ndarray) -> None:
    """Rows that a label such as "Average" or "Date:" leads, or is the only text in. A short label
    such as "SD" could name a mix, so it counts only beside another, after a gap or at the foot."""
    count, lead, short = filled.sum(axis=0), filled.argmax(axis=0), []
    for place, column in enumerate(table.columns):
        sparse = (lead == place) & (count < count.max() / 2) & column.filled & column.has_text
        for row in np.flatnonzero(sparse):
            if (text := str(column.raw[row]).rstrip("_.- ")).endswith(":"):
                why[row] = f"a note ({text[:60]})"
        among = (lead == place) | (column.kind not in ("remark", "ignore", "unknown", "factor"))
        for row in np.flatnonzero(among.any() and among & column.matching(label_of, *_LABELS)):
            label, line = label_of(text := column.shown(row)), table.line(row)
            alone = label != "footnote" and sum(to_number(cell) is None for cell in line) == 1
            lettered = row and len(text) == len(column.shown(row - 1)) == 1
            named = lettered or (len(text) < 4 and any(map(is_date, line)))
            if (lead[row] == place or alone) and not named:
                why[row] = f"a {label.removeprefix('short_')} ('{text[:60]}')"
                short += [row] * (label == "short_summary")
    usual = np.median(count[count > 0]) if short else 0
    for row in [row for row in short if {*why[max(row - 1, 0) : row + 2]} <= {why[row], ""}]:
        why[row] *= bool((row and not count[row - 1]) or count[row:].sum() < usual)


def _mark_notes(table: Table, count: Ints, why: np.ndarray) -> None:
    """Lone texts unlike their column's, and words after a gap where figures or codes belong."""
    for column in (column for column in table.columns if column.has_text and table.columns[2:]):
        # Straight under other results, a text is a specimen's fate.
        under = np.append(False, column.filled[:-1]) & (column.kind in RESULTS)
        if (lone := (count == 1) & column.filled & ~under).any():
            forms = column.each(lambda value: re.sub(r"\d+", "0", str(value)))
            for row in np.flatnonzero(lone & ~pd.Index(forms).isin(forms[count > 1])):
                wordy = not key(text := column.shown(row)) or re.search(r"[\s:`]", text)
                if wordy and (re.search(r"\D:", text) or not is_date(text)):
                    why[row] = f"a note ('{text[:60]}')"
    if (gaps := (count == 0) | (why != "")).any():
        worded = table.every_cell(lambda value: not _CODE.search(as_text(value))) & ~gaps
        if (names := table.first("batch")) and worded.any():
            worded &= (count == 1) | ~names.each(lambda name: 0 < len(as_text(name)) < 4, bool)
        above, texts = latest(~worded), [c for c in table.columns if c.has_text and worded.any()]
        coded = (c for c in texts if c.kind in FIGURES or has_digits(c))
        astray = worded & gaps[above] & table.any_of(~c.each(is_blank, bool) for c in coded)
        why[worded & np.isin(above, above[astray])] = "a line of words, such as signatures"


def _repeated(table: Table) -> Flags:
    """Rows that repeat the titles or the header, as on each printed page, or number the columns."""
    found, first = table.any_of(), [text.strip("()") for text in table.line(0)]
    found[0] = len(first) > 3 and first == [str(number + 1) for number in range(len(first))]
    for line in (*table.titles, *table.header):
        named = [column for column in table.columns if line[column.place]]
        worded = any(c.has_text and line[c.place] in c.coded[1] for c in named[:3])
        if (open_ := np.append(False, found[:-1]) | worded).any():  # Or "1, 2, 3" under words.
            alike = np.sum([column.text() == line[column.place] for column in named], axis=0)
            found |= open_ & (alike >= max(2, len(named) / 2))
    return found


def _statistics(table: Table, data: Flags) -> list[int]:
    """The rows at the foot that lack a batch's name or date, from the first of them that holds
    only statistics of the rows above, whatever its label."""
    if len(rows := np.flatnonzero(data)) < 4:
        return []
    lead = table.first("cast_date") or next(c for c in table.columns if c.filled[rows[0]])
    coded, dense = _CODE.search(lead.shown(rows[0])), lead.filled[rows].mean() > 0.7

    def unnamed(row: int) -> bool:
        text = lead.shown(row)
        return not (is_date(text) or _is_ditto(text) or (coded and _CODE.fullmatch(text)))

    foot = list(takewhile(unnamed, rows[:2:-1][:_MAX_FOOT_ROWS].tolist()))[::-1]
    for start, row in enumerate(foot):
        apart = not data[row - 1] or bool(coded and not is_blank(lead.shown(row)))
        lines = foot[start:] if apart else [row] if dense and not lead.filled[row] else []
        if any(_sums_up(table, rows[rows < row], line) >= 2 - apart for line in lines):
            return foot[start:]
    return []


def _sums_up(table: Table, above: Ints, row: int) -> int:
    """How strongly a row's numbers are statistics of those `above`: 0 unless all of them are."""
    evidence = 0
    for column in table.columns:
        if column.filled[row] and (value := to_number(column.raw[row])):
            values = column.numbers().values[above]
            if len(values := values[(values > 0) & (values < 1e12)]) >= 3:
                known = [values.mean(), values.sum(), len(values), values.std(), values.std(ddof=1)]
                if not np.isclose(value, known, rtol=0, atol=0.051).any():
                    return 0
                evidence += 1 if value in values or round(value, 1) == value else 2
    return evidence


def _add_titles(table: Table, among: list[int], keep: Flags) -> None:
    """The sheet's name, a title and a line `among` the rows each hold for the rows below."""
    name, titles = table.sheet.name, list(table.titles)
    texts = (name, *(text for line in titles for text in line if text))
    shapes = {parse_specimen(text, in_prose=True).label for text in texts} - {""}
    if len({shape.partition(" ")[0] for shape in shapes}) == 1:
        table.specimen = max(shapes, key=len)
    table.age = read_header((name,), forgiving=False).age
    if re.fullmatch(r"(?i)M[ -]?[1-8][05]|C ?\d\d[ _-]\d\d", name.strip()):
        titles.append(["Grade", re.sub(r"(?<=\d)[ _-]", "/", name)])
    stated: dict[str, tuple[str, np.ndarray]] = {}
    for row, line in (*((0, line) for line in titles[::-1]), *((n, table.line(n)) for n in among)):
        for topic, label, value in _statements(line):
            stated.setdefault(topic, (label, np.full(len(table), "", object)))[1][row] = value
    for topic, (label, raw) in stated.items():
        said, terms = read_header((label,), forgiving=False), (topic, *_TOPICS[topic])
        column = SheetColumn(
            raw[latest(raw != "")], table=table, place=-1, parts=(label,), **vars(said)
        )
        if any(c.says(*terms) or c.kind == said.kind != "ignore" for c in table.columns):
            continue
        if topic == "age" and not raw[1:].any():
            table.age = table.age or to_number(raw[0])
        elif column.filled[keep].any():
            table.columns.append(replace(column, treatment="from a title"))


def _statements(line: Line) -> Iterator[tuple[str, str, object]]:
    """The topic, label and value of each thing in a line: "Grade: M30", "Grade M30", "7 days"."""
    pieces = [p.strip() for text in line for p in re.split(":-?", text, maxsplit=1) if p.strip()]
    if len(pieces) == 1 and " " in (text := pieces[0]):
        said = read_header((text,), forgiving=False)
        named = re.sub(r"(?i)^(concrete|mix)?\s*(grade|class)( of concrete)?\W*", "", text)
        if said.age and not said.says("curing", "two_ages", "average"):
            yield "age", "Age", said.age
        elif not text[0].isdigit() and (grade := find_grade(named)):
            yield "class", "Grade", grade.name
    for label, value in pairwise(pieces):
        said = read_header((label,), forgiving=False)
        topic = next((topic for topic in _TOPICS if said.says(topic)), "")
        cast = said.kind == "cast_date" and said.says("cast", "cast_date")
        fits = cast == is_date(value) and (cast or topic != "dated")
        if topic and fits and not said.says("unfamiliar", "material", "age"):
            yield topic, label, value
