"""What a file changes in the store.

Any file adds. Only a new version of a register corrects what that register gave, and none undoes
work done in the app. A new version repeats most of an earlier file with much the same headers, and
is no older copy. Where it is unclear and nobody has said, both are kept and flagged.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, count, product
from typing import Any, Literal, get_args

from curecast.register.columns import SAME_AGE
from curecast.web.importing import matching
from curecast.web.importing.matching import CERTAIN, SAME, UNCLEAR, UNLIKE, Incoming, Pairs
from curecast.web.store.changes import Row
from curecast.web.store.records import VALUES, Batch, Inputs, Specimen, comparable

Kind = Literal["corrected", "withdrawn", "kept", "renamed", "new result", "new value", "new batch"]
VERSION = "version"
"""The key under which to answer whether the file is a new version of the last one like it."""
MAX_ROUNDING = 0.51
"""Of the step to which a strength was rounded, which for a typed one may be 1 MPa."""


@dataclass(slots=True)
class Difference:
    """`old` is what the store holds, and `new` what the file says; `age_days` is a specimen's."""

    kind: Kind
    batch: str
    field: str = ""
    age_days: float | None = None
    old: Any = None
    new: Any = None


class Merge:
    """A `draft`'s `rows`, laid over the store. Nothing is written.

    Args:
        draft: The import's row, with whether it is `attended`, and as `misread` any columns that
            this same file was read as before and no longer is.
        earlier: The imports of files with much the same headers, each with the ids of the
            `batches` and `specimens` that it held, as ranges.

    Attributes:
        batches: New and changed batches, as they are to be stored.
        differences: All of it for the user, with what most needs a look first.
        questions: Is what is `stored` the same as what is `in_file`? If so, the file is right.
        withdrawn: Why each specimen that has gone from the file is made void, by its id.
        repeated: The ids of the stored batches, and of the specimens, that the file has too.
        replaces: Those of `earlier` that this file is a new version of.
    """

    def __init__(
        self, draft: Row, rows: Incoming, stored: list[Batch], inputs: Inputs, earlier: list[Row]
    ) -> None:
        self._draft, self._inputs, self._misread = draft, inputs, draft.get("misread", ())
        self._answers: dict[str, str] = draft["options"].get("answers", {})
        self.batches: list[Batch] = []
        self.differences: list[Difference] = []
        self.questions: list[Row] = []
        self.repeated = set[int](), set[int]()
        self.withdrawn: dict[int, str] = {}
        same, unclear = self._paired(rows, stored, earlier)
        # With nobody to see the preview, only a file of the same name may make specimens void.
        names = [one["file_name"] for one in self.replaces]
        self._voids = bool(names) and (draft["attended"] or draft["file_name"] in names)
        self.version_of = names[-1] if names else ""
        live = {batch.id: batch.name for batch in stored if not batch.removed}
        self._used, self._wanted = set(live.values()), {batch.name for batch in rows}
        self._numbers = defaultdict(lambda: count(2), {"": count(len(stored) + 1)})
        for old, new in _survivors(same, stored).items():
            self._update(old, new)
        for new in (batch for batch in rows if batch not in same):
            if twin := unclear.get(new):
                if (answer := self._ask("batch", twin.id, _brief(twin), _brief(new))) == "same":
                    self._update(twin, new, trusted=True)
                    continue
                new.flag = "" if answer else f"It may be the same batch as '{twin.name}'."
            self._add(new)
        order, kinds = get_args(Kind), Counter(one.kind for one in self.differences)
        self.differences.sort(key=lambda one: order.index(one.kind))
        self.counts = {kind: kinds[kind] for kind in order[:3]} | {
            "new_batches": kinds["new batch"],
            "new_specimens": sum(not s.id for batch in self.batches for s in batch.specimens),
            "new_values": kinds["new value"],
            "flagged": sum(not question["answer"] for question in self.questions),
            "unchanged_batches": len(live.keys() & self.repeated[0] - {b.id for b in self.batches}),
            "batches_not_in_file": len(live.keys() - self.repeated[0]),
        }

    def _paired(
        self, rows: Incoming, stored: list[Batch], earlier: list[Row]
    ) -> tuple[Pairs, Pairs]:
        """Pair the batches, and see from that which register, if any, the file belongs to."""

        def pair_the_rest(own: bool) -> Pairs:
            taken, left = set(same.values()), {b: rows[b] for b in rows if b not in same}
            free = [b for b in stored if b not in taken and (not own or b.id in self._own_batches)]
            found, unclear = matching.pair(left, free, self._inputs, _ids(earlier, "batches"), own)
            same.update(found)
            return unclear

        same, said = matching.identical(rows, stored), self._answers.get(VERSION)
        again = {s.id for old in same.values() for s in old.specimens}
        unclear = pair_the_rest(own=False)
        # A column that is read otherwise than last time may have moved its results to another age.
        last = earlier[-1]["options"]["like"] if earlier else {}
        reread = not self._draft["options"]["columns"].items() <= last.items()
        equal = ("strength_mpa",) if reread else ("strength_mpa", "age_days")
        for new, old in same.items():
            others = product((s for s in old.specimens if s.id not in again), new.specimens)
            again.update(s.id for s, given in others if old.agrees(s, given, *equal))
        ids = {"batches": {old.id for old in same.values()}, "specimens": again}
        register = [e for e in earlier if said == "same" or (not said and self._repeats(e, ids))]
        self._own_batches, self._own = _ids(register, "batches"), _ids(register, "specimens")
        closer = pair_the_rest(own=True)
        taken = {*same.values(), *closer.values()}
        unclear = {new: old for new, old in unclear.items() if old not in taken} | closer
        older = register and not said and _is_older(unclear | same, rows, stored, earlier, again)
        self.replaces = [] if older else register
        return same, unclear

    def _repeats(self, earlier: Row, ids: dict[str, set[int]]) -> bool:
        """Whether these are most of what an earlier file held. Under its name, half is enough."""
        what, draft = "specimens" if earlier["specimens"] else "batches", self._draft
        held, same_name = _ids([earlier], what), earlier["file_name"] == draft["file_name"]
        contents = {(one["digest"], one["options"]["sheet"]) for one in (earlier, draft)}
        return len(contents) == 1 or 2 * len(held & ids[what]) + same_name > max(len(held), 1)

    def _ask(self, about: str, id: int, stored: Row, given: Row) -> str:
        answer = self._answers.get(key := f"{about} {id}", "")
        asked = {"key": key, "about": about, "stored": stored, "in_file": given, "answer": answer}
        self.questions.append(asked)
        return answer

    def _list(self, kind: Kind, batch: Batch, *details: Any) -> None:
        self.differences.append(Difference(kind, batch.name, *details))

    def _add(self, new: Batch) -> None:
        if (wanted := new.name) in self._used:
            numbers = self._numbers[wanted * new.named]
            others = (f"{wanted} ({n})" if new.named else str(n) for n in numbers)
            new.name = next(n for n in others if n not in self._used and n not in self._wanted)
            if new.named:
                self._list("renamed", new, "batch", None, wanted, new.name)
        self._used.add(new.name)
        self.batches.append(new)
        self._list("new batch", new)

    def _update(self, old: Batch, new: Batch, trusted: bool = False) -> None:
        """`trusted` if someone has said that the file is right about this batch."""
        self.repeated[0].add(old.id)
        if old.removed:
            self.repeated[1].update(twin.id for twin in old.twins(new.specimens) if twin)
            return self._list("kept", old, "removed", None, True, False)
        if old.content == new.content:
            return self.repeated[1].update(s.id for s in old.specimens)
        batch = replace(old, facts=dict(old.facts), specimens=list(old.specimens))
        listed = len(self.differences)
        if new.named and (trusted or not old.named) and new.name not in self._used:
            batch.name, batch.named = new.name, True
            self._used.add(new.name)
            self._list("renamed", batch, "batch", None, old.name, new.name)
        corrects = trusted or bool(self.replaces and old.id in self._own_batches)
        held = old.facts | old.recipe(self._inputs)
        batch.facts |= {k: None for k, x in new.facts.items() if x is None and held.get(k) is None}
        batch.facts |= self._taken(batch, held, new.facts, corrects)
        # A cell that could not be read has since been mended.
        lapsed = {*self._misread, "unreadable"} - {*new.facts, *old.former.get(None, ())}
        for name in sorted(lapsed & batch.facts.keys()) if corrects else ():
            self._list("corrected", batch, name, None, batch.facts.pop(name))
        self._merge_specimens(batch, new.specimens, trusted)
        if any(one.kind != "kept" for one in self.differences[listed:]):
            self.batches.append(batch)

    def _merge_specimens(self, batch: Batch, given: list[Specimen], trusted: bool) -> None:
        """Pair them, surest first. What is left of the file's is new."""
        left, added, asked = dict(enumerate(batch.specimens)), dict(enumerate(given)), set()
        ranks = {(i, j): self._likeness(batch, left[i], added[j]) for i, j in product(left, added)}
        for i, j in sorted(ranks, key=ranks.__getitem__, reverse=True):
            if not (verdict := ranks[i, j][0]) or i not in left or j not in added or i in asked:
                continue
            old, new = left[i], added[j]
            if verdict == UNCLEAR:
                asked.add(i)
                both = ({"batch": batch.name, **one._asdict()} for one in (old, new))
                if not (answer := self._ask("specimen", old.id, *both)):
                    batch.flag = f"A {old[0]:g}-day specimen may be here twice. If so, void one."
                if answer != "same":
                    continue
            del left[i], added[j]
            self.repeated[1].add(old.id)
            corrects = trusted or i in asked or bool(self.replaces and old.id in self._own)
            held, values = old._asdict(), dict(zip(VALUES, new, strict=False))
            batch.specimens[i] = old._replace(**self._taken(batch, held, values, corrects))
        # Neither a cell that has become unreadable nor a test from before the file's has gone.
        youngest = min((specimen.age_days for specimen in given), default=0)
        for i, old in left.items():
            gone = old.id in self._own and old.age_days * SAME_AGE >= youngest and not old.void
            if gone and self._voids and not ("unreadable" in batch.facts or old.id in batch.former):
                batch.specimens[i] = old._replace(void=True)
                self.withdrawn[old.id] = "No longer in the file"
                self._list("withdrawn", batch, "strength_mpa", *old[:2])
            elif not old.void and (old.id in self._own or not old.import_id):
                self._list("kept", batch, "strength_mpa", *old[:2])
        for new in added.values():
            batch.specimens.append(new)
            self._list("new result", batch, "strength_mpa", new.age_days, None, new.strength_mpa)

    def _likeness(self, batch: Batch, old: Specimen, new: Specimen) -> tuple[Any, ...]:
        """A verdict, then what breaks ties. Its own register may retype one thing of a specimen."""
        age, strength = batch.agrees(old, new, "age_days"), batch.agrees(old, new, "strength_mpa")
        kind, own = batch.agrees(old, new, "specimen", "curing"), old.id in self._own
        labelled = bool(old.specimen_id) and old.specimen_id == new.specimen_id
        if age and strength and (labelled or kind or own):
            verdict = CERTAIN
        elif own and (labelled or strength or (age and kind and old.void == new.void)):
            verdict = SAME
        else:
            near = not (own and old.import_id) and _may_be_rounded(old, new)
            verdict = UNCLEAR if labelled or (near and batch.agrees(old, new)) else UNLIKE
        return verdict, labelled, old[:5] == new[:5], age and kind, -abs(old[1] - new[1])

    def _taken(self, batch: Batch, held: Inputs, given: Inputs, corrects: bool) -> Row:
        """The file's values that replace those `held` of a batch or a specimen. No blank does."""
        age, id = (held["age_days"], held["id"]) if "strength_mpa" in held else (None, None)
        taken: Row = {}
        for name, new in given.items():
            if new in (None, "", old := held.get(name)) or comparable(new) == comparable(old):
                continue
            kind: Kind = "new value" if old in (None, "") else "corrected" if corrects else "kept"
            if comparable(new) in map(comparable, batch.former.get(id, {}).get(name, ())):
                kind = "kept"
            if kind != "kept":
                taken[name] = new
            self._list(kind, batch, name, age, old, new)
        return taken


def _is_older(
    pairs: Pairs, rows: Iterable[Batch], stored: list[Batch], earlier: list[Row], again: set[int]
) -> bool:
    """Whether the file lacks half of its register's newest results, and more than it brings."""
    versions = (_ids([one], "specimens") for one in earlier)
    held = max((ids for ids in versions if 2 * len(ids & again) > len(again)), key=max, default=())
    sources = {b: [s.import_id or 0 for s in b.specimens if s.id in held] for b in stored}
    last = max(chain(*sources.values()), default=0)
    newest = {batch: ids.count(last) for batch, ids in sources.items() if last in ids}
    given = {old: len(new.specimens) for new, old in pairs.items()}
    lost = sum(min(n, max(len(sources[b]) - given.get(b, 0), 0)) for b, n in newest.items())
    known = {new: sum(not s.void for s in old.specimens) for new, old in pairs.items()}
    gained = sum(max(len(new.specimens) - known.get(new, 0), 0) for new in rows)
    return lost > gained and 2 * lost >= sum(newest.values())


def _ids(imports: Iterable[Row], what: str) -> set[int]:
    return set().union(*(run for one in imports for run in one[what]))


def _survivors(same: Pairs, stored: list[Batch]) -> Pairs:
    """The file's batch for each stored one. Rows of batches that were merged become one too."""
    by_id, found = {batch.id: batch for batch in stored}, Pairs()
    for new, old in sorted(same.items(), key=lambda both: both[1].removed):
        passed = {old.id}
        while old.merged_into in by_id and old.merged_into not in passed:
            passed.add((old := by_id[old.merged_into or 0]).id)
        if (first := found.setdefault(old, new)) is not new:
            twins = zip(new.specimens, first.twins(new.specimens), strict=True)
            first.specimens += [specimen for specimen, twin in twins if not twin]
    return found


def _may_be_rounded(old: Specimen, new: Specimen) -> bool:
    """Whether one may be the other to the nearest 0.1, 0.5 or 1 MPa, as a typed one always may."""
    a, b = old.strength_mpa, new.strength_mpa
    steps = [step for x in (a, b) for step in (0.1, 0.5, 1) if comparable(x / step).is_integer()]
    one_age = max(old.age_days, new.age_days) <= SAME_AGE * min(old.age_days, new.age_days)
    return one_age and abs(a - b) < MAX_ROUNDING * (max(steps, default=0) if old.import_id else 1)


def _brief(batch: Batch) -> Row:
    facts = {name: batch.facts.get(name, "") for name in ("source", "cast_date", "mix_code")}
    return {"batch": batch.name, **facts, "results": [s[:2] for s in batch.specimens]}
