"""Finding a sheet's tables: under titles, beside or under each other, or on their side."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, groupby, pairwise

import numpy as np

from curecast.reader.body import label_of
from curecast.reader.cells import Cells, latest
from curecast.reader.evidence import USUAL_AGES
from curecast.reader.headers import FIGURES, RESULTS, Meaning, read_header
from curecast.reader.sheets import MAX_COLUMNS, TOP_ROWS, Sheet, Source, load
from curecast.reader.table import Line, SheetColumn, Table
from curecast.reader.typed import WITH_AGE, as_text, is_date, is_figure, to_number
from curecast.reader.vocabulary import is_blank, words

Named = Callable[[str], bool]
"""Whether the user has said what a header means."""
_MAX_HEADER_ROWS, _MAX_TITLES, _MAX_WORDED_ROWS = 4, 12, 2000
_SURE_SCORE = 5


def read_table(source: Source, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The first table in `source` under a row of texts that `is_header` accepts."""
    for sheet in load(source):
        for number, line in enumerate([list(sheet.headers)] if sheet.headers else _top(sheet)):
            if is_header(line):
                table = _table(sheet, [line], 0 if sheet.headers else number + 1, sheet.height)
                differs = table.any_of(c.text() != line[c.place] for c in table.columns if c.parts)
                return table.keep(differs & table.any_of(c.filled for c in table.columns))
    return None


def tables_on(sheet: Sheet, named: Named) -> Iterator[Table]:
    """Each header on a sheet, with all that is under it as far as the next."""
    if sheet.headers is not None:
        if any(_meaning(header) or named(header) for header in sheet.headers):
            table = _table(sheet, [list(sheet.headers)], 0, sheet.height)
            table.verbatim = "batch" in sheet.headers or "strength_mpa" in sheet.headers
            yield table
            return
        pairs = zip(sheet.headers, sheet.columns, strict=True)
        sheet = replace(sheet, headers=None, columns=[np.array([h, *c], object) for h, c in pairs])
    for block in _side_by_side(sheet):
        if turned := _is_turned(block, named):
            merged = {first[::-1]: last[::-1] for first, last in block.merged.items()}
            rows = [np.array(row, dtype=object) for row in block.rows()]
            block = replace(block, columns=rows, merged=merged, fields=())
        if (whole := _headed(block, named, 0, block.height)) is not None:
            whole.turned, starts = turned, [] if turned else _later_headers(whole)
            parts = (_headed(block, named, *span) for span in pairwise([0, *starts, block.height]))
            yield from (table for table in (parts if starts else [whole]) if table is not None)


def _top(sheet: Sheet, start: int = 0, end: int = TOP_ROWS) -> list[Line]:
    sides = [Cells(column[start:end][:TOP_ROWS]).text() for column in sheet.columns]
    return [list(row) for row in zip(*sides, strict=True)]


def _meaning(text: str) -> Meaning | None:
    """What `text` would mean as a header, if it is known."""
    if len(text) > 120 or not re.search(r"[^\W\d]|\d/\d+$|^#$", text) or is_date(text):
        return None
    return None if (said := read_header((text,), forgiving=False)).kind == "unknown" else said


def _is_value(text: str) -> bool:
    return is_figure(text) or is_date(text)


def _side_by_side(sheet: Sheet) -> list[Sheet]:
    """A sheet for each table that empty columns set apart: a short list, or one that starts with
    the first table's headers again. Other empty columns are only spacers."""
    top, places, apart = _top(sheet), range(len(sheet.columns)), []
    runs = groupby(places, lambda place: any(row[place] for row in top))
    if len(blocks := [block for used, run in runs if used and (block := list(run))[1:]]) < 2:
        return [sheet]
    ends = [max(np.flatnonzero(sheet.columns[p] != "")[-1] for p in block) for block in blocks]
    for block, end in zip(blocks, ends, strict=True):
        title, *labels = (row[block[0]] for row in top if row[block[0]])
        heads = (head for row in top if (head := row[blocks[0][0] :][:2]) == row[block[0] :][:2])
        twin = block is not blocks[0] and any(all(map(_meaning, head)) for head in heads)
        keyed = 1 < len(set(labels)) == len(labels) and not any(map(_is_value, labels))
        wordy = not any(is_figure(row[place]) for row in top for place in block)
        titled = not (said := _meaning(title)) or said.says("mix", "class")
        listing = 2 * end <= max(ends) and (wordy or titled)
        if twin or (keyed and (listing or sum(map(bool, map(label_of, labels))) > 1)):
            apart.append(block)
    empty = np.full(sheet.height, "", object)
    return [
        replace(sheet, columns=[sheet.columns[p] if p in block else empty for p in places])
        for block in (set(places).difference(*apart), *apart)
    ]


def _is_turned(sheet: Sheet, named: Named) -> bool:
    """Whether a column at the left is a far better header than any row."""
    if sheet.height > MAX_COLUMNS or not any(map(is_figure, chain(*(top := _top(sheet))))):
        return False
    sides = [list(side) for side in zip(*top, strict=True)][:3]
    return max(_scores(sides, named)) >= max(4, 2 * max(_scores(top, named)))


def _scores(lines: list[Line], named: Named) -> list[int]:
    """How many different things each line could head, as far as a few lines below one that is
    surely a header. A line with a date is no header."""
    scores: list[int] = []
    for line in lines:
        if max(scores[:-_MAX_HEADER_ROWS], default=0) >= _SURE_SCORE:
            break
        cells = [text for text in set(line) if text and not text.endswith(":")]
        meanings = filter(None, (_meaning(text) for text in cells if not named(text)))
        kinds = {(m.kind, m.material[0] if m.role else m.why, m.age) for m in meanings}
        scores.append(len(kinds) + sum(map(named, cells)) - 2 * any(map(is_date, cells)))
    return scores


def _later_headers(table: Table) -> list[int]:
    """The rows of the sheet at which another header starts, with its titles: runs of words with
    a line that is mostly headers, one of them of figures, and has a word where figures were."""
    count = np.sum([table.any_of(), *(column.filled for column in table.columns)], axis=0)
    worded = table.every_cell(lambda value: not _is_value(as_text(value))) & (count > 0)
    known = [[line[c.place] for c in table.columns] for line in (*table.titles, *table.header)]
    starts, runs = [], latest(~worded)

    def heads(line: Line) -> bool:
        cells = [text for text in line if not is_blank(text)]
        said = [meaning for text in cells if ":" not in text and (meaning := _meaning(text))]
        under = (text for c, text in zip(table.columns, line, strict=True) if c.kind in FIGURES)
        astray = len(said) > 2 or any(to_number(text) is None for text in under)
        return astray and 2 * len(said) >= len(cells) and any(m.kind in FIGURES for m in said)

    for above, run in groupby(np.flatnonzero(worded)[:_MAX_WORDED_ROWS], runs.__getitem__):
        rows = list(run)[-_MAX_TITLES:]
        lines = [table.line(row) for row in rows if count[row] > 1]
        new = [{*line} - {""} for line in lines if line not in known and heads(line)]
        alike = any(2 * len(line & {*other}) >= len(line) for line in new for other in known)
        followed = rows[-1] + 1 < len(table) and count[rows[-1] + 1] > 1
        if new and followed and (alike or not count[above] or count[rows[0]] == 1):
            starts.append(int(table.rows[rows[0]]) - 1)
            known = lines
    return starts


def _headed(sheet: Sheet, named: Named, start: int, end: int) -> Table | None:
    """The table in these rows, under their likeliest header with the rows that belong to that."""
    if max(scores := _scores(top := _top(sheet, start, end), named), default=0) <= 0:
        return None
    ends = {(row - start, place): last for (row, place), (_, last) in sheet.merged.items()}
    first = last = best = scores.index(max(scores))
    while first > max(best - 2, 0) and _names_groups(top, first - 1, ends):
        first -= 1
    for below in range(best + 1, min(len(top), first + _MAX_HEADER_ROWS)):
        if _continues(top[below], top[first : last + 1]):
            top[last + 1 : below] = [[""] * len(top[0])] * (below - last - 1)
            last = below
        elif sum(map(bool, top[below])) > 1:
            break
    table = _table(sheet, _spread(top, first, last, ends), start + last + 1, end)
    table.titles, table.header = top[:first], top[first : last + 1]
    return table


def _names_groups(top: list[Line], at: int, ends: dict[tuple[int, int], int]) -> bool:
    """Whether a row just above the header names groups of its columns, and is no title."""
    filled, heads = ([n for n, text in enumerate(line) if text] for line in top[at : at + 2])
    if not filled or any(":" in text or "=" in text or _is_value(text) for text in top[at]):
        return False
    detail = filled[:2] == [heads[0], heads[0] + 1] and _meaning(top[at + 1][heads[0]])
    if detail and len(filled) <= 0.6 * len(heads):
        return False  # A detail of the works, and its value.
    title = filled == heads[:1] or filled[0] < heads[0]
    title = title and ends.get((at, filled[0]), MAX_COLUMNS) >= heads[-1]
    return bool(filled[1:] and {*filled} - {*heads}) or (any(map(_meaning, top[at])) and not title)


def _continues(line: Line, above: list[Line]) -> bool:
    """Whether a row just below the header is part of it: units, ages or specimen numbers."""
    cells = {place: text for place, text in enumerate(line) if not is_blank(text)}
    if any(is_date(text) or WITH_AGE.fullmatch(text) for text in cells.values()):
        return False
    adds = []
    for place, text in cells.items():
        group = next((t for upper in above[::-1] for t in upper[place::-1] if t), "")
        over, own = read_header((group,)), above[-1][place]
        unnamed_next = line[place + 1 :] and not any(upper[place + 1] for upper in above)
        spanned = bool(not own or unnamed_next or above[-1].count(own) > 1)
        if is_figure(text):
            if not (over.kind in RESULTS and spanned and to_number(text) in {6, *USUAL_AGES}):
                return False
            adds.append(1)
        elif all(word.kind == "units" or word.text == "in" for word in words(text)):
            adds.append(2 if len(text) > 1 or not text.isalpha() else spanned)
        elif (said := _meaning(text)) or (len(text) <= 3 and spanned):
            translated = said and said.kind == over.kind and text.isascii() != group.isascii()
            aged = said and said.age and (over.kind in RESULTS or over.says("shape"))
            adds.append(2 if aged else bool(spanned or translated))
    return sum(adds) >= 2 and 2 * len(adds) >= len(cells)


def _spread(top: list[Line], first: int, last: int, ends: dict[tuple[int, int], int]) -> list[Line]:
    """The header's rows, with each group over the columns that it is merged across, that have a
    header under it, or that hold its unnamed specimens."""
    lines, opened = [list(line) for line in top[first : last + 1]], set[int]()
    for level, line in enumerate(lines):
        lower = [any(below[place] for below in lines[level + 1 :]) for place in range(len(line))]
        for start in (starts := [place for place, text in enumerate(line) if text]):
            end = ends.get((first + level, start))
            specimens = not lower[start] and read_header(_parts(lines, start)).kind in RESULTS
            for place in range(start + 1, len(line)):
                figures = (is_figure(row[place]) for row in top[last + 1 :])
                fits = lower[start] if lower[place] else specimens and any(figures)
                if line[place] or (place in opened or not fits if end is None else place > end):
                    break
                line[place] = line[start]
        opened.update(starts)
    return lines


def _parts(lines: list[Line], place: int) -> tuple[str, ...]:
    parts = (" ".join(line[place].split()) for line in lines)
    return tuple(dict.fromkeys(text for text in parts if text.strip("-–[]() ")))


def _table(sheet: Sheet, header: list[Line], start: int, end: int) -> Table:
    """The cells in these rows. A detail that is merged down over several rows belongs to each of
    them; a result is there once."""
    table, comma = Table(sheet, np.arange(start, end) + 1, header), sheet.separator == ";"
    for place, cells in enumerate(sheet.columns):
        said, raw = read_header(parts := _parts(header, place)), cells[start:end]
        if sheet.merged and said.kind not in RESULTS and not said.says("average", "counter"):
            raw = raw.copy()
            for (row, across), (last, _) in sheet.merged.items():
                if across == place and start <= row < end:
                    raw[row - start : last - start + 1] = raw[row - start]
        if place >= max(sheet.fields[:start], default=MAX_COLUMNS):  # More fields than headers.
            said = Meaning(kind="surplus", terms=frozenset({"exact"}))
        column = SheetColumn(raw, comma, table=table, place=place, parts=parts, **vars(said))
        table.columns += [column] if parts or column.filled.any() else []
    return table
