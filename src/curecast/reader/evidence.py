"""The tests of a column's values that roles.toml names."""

import re
from collections.abc import Callable
from itertools import combinations, product

import numpy as np

from curecast.arrays import Flags, Floats, Ints
from curecast.reader.cells import Cells, groups_of, latest, mean_of, sampled
from curecast.reader.headers import AMOUNTS, read_header
from curecast.reader.specimens import parse_specimen
from curecast.reader.table import SheetColumn, Table
from curecast.reader.typed import as_text, is_date, to_number
from curecast.reader.vocabulary import cell_words, is_blank, key, mentions
from curecast.register.grades import EN_206_CLASSES, find_grade
from curecast.register.materials import relative_density

USUAL_AGES = (1, 2, 3, 4, 5, 7, 14, 21, 28, 56, 60, 63, 84, 90, 91, 120, 180, 360, 365)
MAX_FACTOR_LEVELS, _MAX_AGES = 50, 6
_NAMED_GRADE = re.compile(r"(?i)M[ :-]*[1-8][05]|L?C ?\d\d/\d\d")


def _share(column: SheetColumn, test: Callable[[str], object]) -> float:
    """The share of a column's first distinct values that pass a test."""
    texts = [as_text(value) for value in column.sample if not is_blank(value)]
    return sum(bool(test(text)) for text in texts) / max(len(texts), 1)


def _mostly(test: Callable[[str], object]) -> Callable[[SheetColumn], bool]:
    return lambda column: _share(column, test) >= 0.5


has_digits = _mostly(re.compile(r"\d").search)


def _few(column: SheetColumn) -> bool:
    """Labels that many rows share, and that are no verdict on the results."""
    few = 1 < len(column.coded[1]) - 1 <= min(MAX_FACTOR_LEVELS, column.filled.sum() / 3)
    return few and not column.listed("verdict").any()


def _trials(column: SheetColumn) -> bool:
    said = {key(as_text(value)) for value in column.sample}
    if column.says("trial"):
        return bool(said - {"1"}) and said <= cell_words("yes", "no")
    return len(said) < 6 and any(mentions(word, "trial") for word in said)


def _moulds(column: SheetColumn) -> bool:
    """Under a header of size or type, a bare 150 will do."""
    plain = re.compile("" if column.says("size", "type") else r"[ x]|^\D+$|^1[05]0\D").search
    return _share(column, lambda text: plain(text) and parse_specimen(text).label) >= 0.5


def _round(column: SheetColumn) -> bool:
    classes = ((values := column.positive) % 5 == 0) | np.isin(values, EN_206_CLASSES)
    return len(values) > 0 and bool((classes & ((values < 1000) | (values % 50 == 0))).all())


def _all_classes(column: SheetColumn) -> bool:
    """Too many round figures for chance."""
    steps = (values := column.positive) % np.where(values < 1000, 5, 250) == 0
    return len(values) >= 5 and len(set(values)) >= 3 and bool(steps.all())


def _counts(column: SheetColumn) -> bool:
    runs = len(first := column.head[:1000]) >= (8 if column.place else 3) and first[0] in (0, 1)
    return bool(runs and (np.diff(first) == 1).all()) or not (column.parts or column.place)


def _specimen_sized(column: SheetColumn) -> bool:
    """A length by itself, or a diameter of 0.2 mm, is a fibre's and not a specimen's."""
    sizes = [c for c in column.table.columns if c.says("dimension") and not c.says("material")]
    round_ = any(c.says("diameter") and c.positive.min(initial=2) >= 2 for c in sizes)
    return round_ or all(any(c.says(side) for c in sizes) for side in ("length", "width"))


def _gains(column: SheetColumn, *terms: str) -> list[tuple[float, float, float]]:
    """Beside each column of strengths that has one of the `terms`: the earlier of the two ages,
    the later, and the ratio of the later values to the earlier."""
    gains = []
    for other in column.table.of("strength_mpa") if column.age and column.median else ():
        if other.age and other.median and other.says(*terms) and column.units in (other.units, ()):
            early, late = sorted((other, column), key=lambda one: one.age or 0)
            gains.append((early.age or 0, late.age or 0, late.median / early.median))
    return gains


def _out_of_line(column: SheetColumn) -> bool:
    """Whether the column cannot be the same concrete as the strengths at other ages."""
    gains = _gains(column, "aged" if column.says("unfamiliar") else "named")
    return any(gain < 0.5 or (gain > 6 and early >= 7) for early, _, gain in gains)


def _in_line(column: SheetColumn) -> bool:
    """Whether it gains on the other strengths about as ACI 209's t / (4 + 0.85 t) does."""
    gains = _gains(column, "aged")
    return any(0.7 < gain * (0.85 + 4 / late) / (0.85 + 4 / t) < 1.4 for t, late, gain in gains)


def _strength_rises_with(column: SheetColumn) -> bool:
    if len({result.age for result in column.table.of("strength_mpa")}) != 1:
        return False
    strengths = column.table.of("strength_mpa")[0].head
    early, late = (strengths[(column.head == age) & (strengths > 0)] for age in (7, 28))
    return bool(len(early) and len(late) and late.mean() > 1.1 * early.mean())


def _size(column: SheetColumn) -> float:
    """An amount as a share of the coarse aggregate."""
    stone = sum(c.median for c in column.table.of("material") if c.role == "coarse")
    return column.median / (stone or 1100)


def _replaces_cement(column: SheetColumn) -> bool:
    """Whether a column comes in a binder's doses, and steadies the cement when added to it."""
    if not (cement := next((c for c in column.table.of("material") if c.role == "cement"), None)):
        return False
    amounts = np.nan_to_num(column.head[cement.head > 0])
    usual = len(set(amounts)) >= 3 and amounts.min() >= 0 and 15 <= column.median <= 350
    return bool(usual and np.std(cement.positive + amounts) < 0.6 * np.std(cement.positive))


def _completes_recipe(column: SheetColumn) -> bool:
    """Whether the recipes fill a cubic metre with this column, and fall short or vary without."""
    parts = [c for c in column.table.of("material") if not c.says("of_binder")]
    if not {"water", "cement"} <= {c.role for c in parts} or (column.head < 0).any():
        return False
    litres = sum(np.nan_to_num(c.head) / relative_density(c.name, c.role or "other") for c in parts)
    whole = litres + np.nan_to_num(column.head) / relative_density("", "other")
    without, within = (float(np.mean(np.abs(volume - 985))) for volume in (litres, whole))
    steadier = len(whole) > 4 and np.std(whole) < 0.7 * np.std(litres)
    return within < 50 and (without > 50 + within or bool(steadier))


def _codes(table: Table, *kinds: str) -> Ints:
    """Number the sampled rows by their cells of these kinds. A row with none is as above."""
    cells = (Cells(sampled(column.raw)).coded[0] for column in table.of(*kinds))
    return groups_of(sampled(table.any_of()), *cells)[latest(sampled(table.filled(*kinds)))]


def _spans_recipes(column: SheetColumn) -> bool:
    """Whether most rows share their name and date with another recipe, as a study's do."""
    if not column.table.first("material") or (named := sampled(column.filled)).sum() < 4:
        return False
    days, recipes = (_codes(column.table, k) for k in ("cast_date", "material"))
    names = groups_of(Cells(sampled(column.raw)).coded[0], days)[named]
    kinds = np.bincount(np.unique([names, recipes[named]], axis=1)[0])
    return bool((kinds[names] > 1).mean() > 0.5 and (kinds - 1).clip(0).sum() > 1)


def _is_unique(column: SheetColumn) -> bool:
    return bool(np.bincount(column.coded[0][column.filled]).max(initial=0) < 2)


def _names_specimens(column: SheetColumn) -> bool:
    """Whether no two rows share a name, though one casting has rows for several ages."""
    table, known = column.table, ("cast_date", "mix_code", "source", "location", "strength_class")
    if not (table.first("age_days", "test_date") and column.filled.all() and _is_unique(column)):
        return False
    castings = _codes(table, *known, "cement_type", "material", "covariate", "curing_temp_c")
    tests = groups_of(castings, _codes(table, "age_days", "test_date"))
    return bool(tests.max(initial=0) > castings.max(initial=0) > 0)


def _in_sets(column: SheetColumn) -> bool:
    """Whether each row has its own name, but only every few rows a serial number or an average,
    and the rows between are of the same day and place."""
    table, known = column.table, ("cast_date", "location")
    marks = [sampled(c.filled) for c in table.columns if c.says("counter", "count_word", "average")]
    if not (marks and table.filled(*known).any() and _is_unique(column)):
        return False
    castings = np.count_nonzero(np.diff(_codes(table, *known), prepend=-1))
    return any(0.7 * castings <= sets.sum() <= sampled(column.filled).sum() / 2 for sets in marks)


def _names_batches(column: SheetColumn) -> bool:
    """A "Cube ref" names the batch where one casting's rows share it, or a row holds every age."""
    table, names = column.table, groups_of(sampled(column.coded[0]))
    days = _codes(table, "cast_date")
    if column.filled.all() and days.any() and (np.bincount(names)[names] > 1).mean() > 0.5:
        return bool(groups_of(names, days).max() == names.max())
    tested = table.tested_ages()
    one_age_each = len(tested) > 1 and np.sum(tested, axis=0).max() == 1
    follows = 0 < 2 * table.filled("cast_date").sum() <= column.filled.sum()
    of_specimens = table.first("cast_date") and (one_age_each or follows)
    return _is_unique(column) and not (of_specimens or table.first("age_days", "test_date"))


def leak(column: SheetColumn) -> str:
    """Why a column that nothing names could come from the results; or "" if it could not."""
    table, values = column.table, column.head
    slots = _codes(table, "age_days", "test_date")
    if (given := ~np.isnan(values)).any() and _changes(column, given, slots[given]):
        return "changes between one batch's tests"
    results, strengths = table.of("strength_mpa") or table.of("load"), []
    for age in dict.fromkeys(result.age for result in results):
        heads = [np.where(c.head > 0, c.head, np.nan) for c in results if c.age == age]
        strengths.append(mean := mean_of(heads))
        common = np.argsort(-np.bincount(slots))[:_MAX_AGES] if age is None and slots.any() else ()
        strengths += [np.where(slots == slot, mean, np.nan) for slot in common]
    given &= values != 0  # A formula gives 0 until there is a result.
    for strength in (*strengths, mean_of(strengths)) if results else ():
        both = given & (tested := strength > 0)
        near = np.abs(values - strength)[both] < 0.15 * strength[both]
        if both.sum() > 1 and near.all() and np.ptp(values[both]):
            return "is close to the strength in every row"
        if both.sum() >= 4 and (given == tested).all() and not both.all():
            return "is filled in only where a result is"
        if _follows(values, strength, 0.98 if table.verbatim or 0 in values[tested] else 0.9):
            return "follows the strengths closely"
    # A gain between two ages, or a strength against the class or against the cement.
    bases = [c.head for c in table.of("material") if c.name == "cement"]
    for classes in table.of("strength_class"):
        grades = classes.each(lambda text: getattr(find_grade(as_text(text)), "cube_mpa", 0), float)
        bases.append(sampled(grades[latest(classes.filled)]))
    bases = [np.where(base > 0, base, np.nan) for base in bases]
    pairs = (*combinations(strengths, 2), *product(strengths, bases))
    worked = (form for one, other in pairs for form in (one - other, one / other, other / one))
    return "can be worked out from the strengths" * any(_follows(values, f, 0.99) for f in worked)


def _follows(values: Floats, strength: Floats, limit: float) -> bool:
    pair = np.array([values, strength])[:, np.isfinite(values + strength)]
    if pair.shape[1] < 4 or not np.ptp(pair, axis=1).all():
        return False
    correlation, limit = np.corrcoef(pair)[0, 1], limit if pair.shape[1] >= 8 else 0.998
    return bool(correlation > limit or correlation < -max(limit, 0.99))


def _changes(column: SheetColumn, given: Flags, slots: Ints) -> bool:
    """Whether it differs within a named batch; or, told apart by it, hardly any mix would keep
    results at two ages."""
    named = column.table.filled("batch").any()
    keys = ("batch",) if named else ("mix_code", *AMOUNTS)
    whole = groups_of(_codes(column.table, "cast_date", *keys)[given])
    split = groups_of(whole, column.head[given])
    before, after = (groups_of(mixes, slots).max() - mixes.max() for mixes in (whole, split))
    return bool(split.max() > whole.max() if named else before >= 2 and after < 0.2 * before)


OWN_TESTS: dict[str, Callable[[SheetColumn], object]] = {
    "?empty": lambda c: all(map(is_blank, c.sample)),
    "?numbers": _mostly(lambda text: to_number(text) is not None),
    "?dates": _mostly(is_date),
    "?text": lambda c: _share(c, lambda text: to_number(text) is None and not is_date(text)) > 0.5,
    "?words": lambda c: _share(c, lambda text: text[0].isalpha() and to_number(text) is None) == 1,
    "?phrases": _mostly(re.compile(r"[^\W\d]{3}.* ").match),
    "?citations": _mostly(re.compile(r"et al\b|[a-z],? \(?(19|20)\d\d\)").search),
    "?aged_words": _mostly(lambda text: read_header((text,)).age),
    "?grades": _mostly(find_grade),
    "?named_grades": lambda c: _share(c, _NAMED_GRADE.fullmatch) > 0.8,
    "?fractional": _mostly(lambda text: len(text) > 5 and (to_number(text) or 0) % 1 > 0),
    "?zeros": lambda c: c.sample in ([0], ["0"], ["0.0"]) and c.filled.sum() >= 5,
    "?ages": lambda c: len(c.positive) and np.isin(c.positive, USUAL_AGES).mean() >= 0.8,
    "?scattered": lambda c: len(set(c.positive)) >= 5 and not _round(c),
    "?early": lambda c: (c.age or 0) < 28,
    "?headed_by_age": lambda c: c.figures[0] in set(USUAL_AGES) - {4, 5},
    "?headed_by_turn": lambda c: 1 <= max(c.figures, default=0) <= 6,
    "?stone_sized": lambda c: c.median > 600,
} | {f"?{t.__name__[1:]}": t for t in (_few, _trials, _moulds, _round, _all_classes, _counts)}
"""The tests of a column by itself."""

_JOINT = (_specimen_sized, _out_of_line, _in_line, _strength_rises_with, _replaces_cement)
_OF_NAMES = (_spans_recipes, _names_specimens, _in_sets, _names_batches)
JOINT_TESTS: dict[str, Callable[[SheetColumn], object]] = {
    "?leads": lambda c: c is c.table.columns[0] and (c.table.turned or not c.parts),
    "?last": lambda c: c is c.table.columns[-1] and 5 < c.median < 200,
    "?own_age": lambda c: all(other.age != c.age for other in c.table.of("strength_mpa")),
    "?twin_symbols": lambda c: sum(other.says("fck") for other in c.table.columns) > 1,
    "?named_already": lambda c: c.material[0] in (other.name for other in c.table.of("material")),
    "?over_half_of_stone": lambda c: _size(c) >= 0.6,
    "?sand_sized": lambda c: _size(c) > 0.4,
    "?sand_or_ash_sized": lambda c: _size(c) >= 0.3,
} | {f"?{test.__name__[1:]}": test for test in (*_JOINT, _completes_recipe, *_OF_NAMES)}
"""The tests of a column against those whose roles are already chosen."""
