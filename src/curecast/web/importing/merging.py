"""What a file changes in the store.

Any file adds. Only a new version of a register corrects what that register gave, and none undoes
work done in the app. A new version repeats most of an earlier file with much the same headers, and
is no older copy. Where it is unclear and nobody has said, both are kept and flagged.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, product
from typing import Any, Literal, NamedTuple, Self, get_args

from curecast.register.columns import RESULT, SAME_AGE
from curecast.web.importing import matching
from curecast.web.importing.matching import CERTAIN, SAME, UNCLEAR, UNLIKE, Pairs
from curecast.web.schemas import Answer
from curecast.web.store.records import VALUES, Batch, Inputs, Specimen, comparable

Kind = Literal["corrected", "withdrawn", "kept", "renamed", "new result", "new value", "new batch"]
VERSION = "version"
"""The key under which to answer whether the file is a new version of the last one like it."""
MAX_ROUNDING = 0.51
"""Of the step to which a strength was rounded, which for a typed one may be 1 MPa."""


class Earlier(NamedTuple):
    """An import of a file with much the same headers, and the ids of what that file held."""

    file_name: str
    same_name: bool
    same_content: bool
    batches: Sequence[range]
    specimens: Sequence[range]
    change: int = 0


@dataclass(slots=True)
class Difference:
    """`old` is what the store holds, and `new` what the file says; `age_days` is a specimen's."""

    kind: Kind
    batch: str
    field: str = ""
    age_days: float | None = None
    old: Any = None
    new: Any = None


@dataclass
class Question:
    """Are these two batches, or two specimens of a batch, the same? If so, the file is right."""

    key: str
    about: Literal["batch", "specimen"]
    stored: dict[str, Any]
    in_file: dict[str, Any]
    answer: Answer


@dataclass
class Merge:
    """A file laid over the store. Nothing is written.

    Attributes:
        misread: Columns that this same file was read as before, and no longer is.
        attended: False if nobody sees the preview. It may then make specimens void only if the
            earlier version had the same file name.
        reread: Whether a column is read otherwise than last time, so that results may change age.
        batches: New and changed batches, as they are to be stored.
        differences: All of it for the user, with what most needs a look first.
        withdrawn: Why each specimen that has gone from the file is made void, by id.
        repeated: The ids of the stored batches, and of the specimens, that the file has too.
        replaces: The earlier imports that this file is a new version of.
    """

    inputs: Inputs
    answers: Mapping[str, Answer] = field(default_factory=dict)
    misread: Collection[str] = ()
    attended: bool = True
    reread: bool = False
    batches: list[Batch] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    withdrawn: dict[int, str] = field(default_factory=dict)
    repeated: tuple[set[int], set[int]] = field(default_factory=lambda: (set(), set()))
    replaces: Sequence[Earlier] = ()

    @property
    def version_of(self) -> str:
        return self.replaces[-1].file_name if self.replaces else ""

    def lay(
        self, rows: Mapping[Batch, str], stored: Sequence[Batch], earlier: Sequence[Earlier]
    ) -> Self:
        """Work it out for a file's batches, each with its name as typed."""
        same, unclear = self._paired(rows, stored, earlier)
        self._used = {batch.name for batch in stored if not batch.removed}
        self._numbers = defaultdict(lambda: count(2), {"": count(len(stored) + 1)})
        self._wanted = {batch.name for batch in rows}
        for old, new in _survivors(same, stored).items():
            self._update(old, new)
        for new in (batch for batch in rows if batch not in same):
            twin = unclear.get(new)
            answer = twin and self._ask("batch", twin.id, _brief(twin), _brief(new))
            if twin and answer == "same":
                self._update(twin, new, trusted=True)
            else:
                new.flag = (
                    f"It may be the same batch as '{twin.name}'." if twin and not answer else ""
                )
                self._add(new)
        order = get_args(Kind)
        self.differences.sort(key=lambda one: order.index(one.kind))
        kinds, live = (
            Counter(d.kind for d in self.differences),
            {b.id for b in stored if not b.removed},
        )
        self.counts = {
            "new_batches": kinds["new batch"],
            "new_specimens": sum(not s.id for batch in self.batches for s in batch.specimens),
            "new_values": kinds["new value"],
            **{kind: kinds[kind] for kind in order[:3]},
            "flagged": sum(not question.answer for question in self.questions),
            "unchanged_batches": len(live & self.repeated[0] - {b.id for b in self.batches}),
            "batches_not_in_file": len(live - self.repeated[0]),
        }
        return self

    def _paired(
        self, rows: Mapping[Batch, str], stored: Sequence[Batch], earlier: Sequence[Earlier]
    ) -> tuple[Pairs, Pairs]:
        """Pair the batches, and see from that which register, if any, the file belongs to."""

        def pair(among: Iterable[Batch], own: bool) -> Pairs:
            taken, left = set(same.values()), {b: rows[b] for b in rows if b not in same}
            free = [batch for batch in among if batch not in taken]
            found, unclear = matching.alike(left, free, self.inputs, filed, own)
            same.update(found)
            return unclear

        same, filed = matching.identical(rows, stored), _ids(one.batches for one in earlier)
        unclear = pair(stored, own=False)
        equal = ("strength_mpa",) if self.reread else ("strength_mpa", "age_days")
        again = sorted(
            s.id
            for new, old in same.items()
            for s in old.specimens
            if any(s[:-2] == t[:-2] for t in new.specimens)
            or any(old.agrees(s, t, *equal) for t in new.specimens)
        )
        ids, said = sorted(batch.id for batch in same.values()), self.answers.get(VERSION)
        register = [e for e in earlier if said == "same" or (not said and _repeats(e, ids, again))]
        self._own = _ids(one.batches for one in register), _ids(one.specimens for one in register)
        closer = pair((batch for batch in stored if batch.id in self._own[0]), own=True)
        taken = {*same.values(), *closer.values()}
        unclear = {new: old for new, old in unclear.items() if old not in taken} | closer
        if register and (said or not _is_older_copy(unclear | same, rows, stored, earlier, again)):
            self.replaces = register
        return same, unclear

    def _ask(self, about: Any, id: int, stored: dict[str, Any], given: dict[str, Any]) -> Answer:
        answer = self.answers.get(key := f"{about} {id}", "")
        self.questions.append(Question(key, about, stored, given, answer))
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
            return self._list("kept", old, "removed", None, True, False)
        if old.equals(new):
            return self.repeated[1].update(s.id for s in old.specimens)
        batch, corrects = old.copy(), trusted or bool(self.replaces and old.id in self._own[0])
        if new.named and (trusted or not old.named) and new.name not in self._used:
            batch.name, batch.named = new.name, True
            self._used.add(new.name)
            self._list("renamed", batch, "batch", None, old.name, new.name)
        held, listed = old.facts | old.recipe(self.inputs), len(self.differences)
        batch.facts |= {k: None for k, x in new.facts.items() if x is None and held.get(k) is None}
        batch.facts |= self._taken(batch, held, new.facts, corrects)
        # A cell that could not be read has since been mended.
        lapsed = {*self.misread, "unreadable"} - {*new.facts, *old.former.get(None, ())}
        for name in sorted(lapsed & batch.facts.keys()) if corrects else ():
            self._list("corrected", batch, name, None, batch.facts.pop(name))
        self._merge_specimens(batch, new.specimens, trusted)
        if batch.name != old.name or any(d.kind != "kept" for d in self.differences[listed:]):
            self.batches.append(batch)
        return None

    def _merge_specimens(self, batch: Batch, given: list[Specimen], trusted: bool) -> None:
        left, added = dict(enumerate(batch.specimens)), dict(enumerate(given))
        ranks = {(i, j): self._likeness(batch, left[i], added[j]) for i, j in product(left, added)}
        asked = set()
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
            corrects = trusted or i in asked or bool(self.replaces and old.id in self._own[1])
            values = dict(zip(VALUES, new, strict=False))
            batch.specimens[i] = old._replace(
                **self._taken(batch, old._asdict(), values, corrects, old)
            )
        # Neither a cell that has become unreadable nor a test from before the file's has gone.
        withdraws = any(self.attended or one.same_name for one in self.replaces)
        withdraws &= "unreadable" not in batch.facts
        youngest = min((specimen.age_days for specimen in given), default=0)
        for i, old in left.items():
            own, in_reach = old.id in self._own[1], old.age_days * SAME_AGE >= youngest
            gone = withdraws and own and in_reach and old.id not in batch.former
            if not old.void and (own or not old.import_id):
                self._list("withdrawn" if gone else "kept", batch, "strength_mpa", *old[:2])
                if gone:
                    batch.specimens[i] = old._replace(void=True)
                    self.withdrawn[old.id] = "No longer in the file"
        for new in added.values():
            batch.specimens.append(new)
            self._list("new result", batch, "strength_mpa", new.age_days, None, new.strength_mpa)

    def _likeness(self, batch: Batch, old: Specimen, new: Specimen) -> tuple[Any, ...]:
        """A verdict, then what breaks ties. Its own register may retype one thing of a specimen."""
        age, strength = (batch.agrees(old, new, name) for name in RESULT[:2])
        kind, own = batch.agrees(old, new, *RESULT[2:4]), old.id in self._own[1]
        labelled = bool(old.specimen_id) and old.specimen_id == new.specimen_id
        if age and strength and (labelled or kind or own):
            verdict = CERTAIN
        elif own and (labelled or strength or (age and kind and old.void == new.void)):
            verdict = SAME
        else:
            near = not own and _may_be_rounded(old, new) if old.import_id else _is_near(old, new)
            verdict = UNCLEAR if labelled or (near and batch.agrees(old, new)) else UNLIKE
        return verdict, labelled, old[:5] == new[:5], age and kind, -abs(old[1] - new[1])

    def _taken(
        self, batch: Batch, held: Inputs, given: Inputs, corrects: bool, of: Specimen | None = None
    ) -> dict[str, Any]:
        """The file's values that replace stored ones. A blank never does."""
        taken, former = dict[str, Any](), batch.former.get(of.id if of else None, {})
        for name, new in given.items():
            if new not in (None, "", old := held.get(name)) and comparable(new) != comparable(old):
                kind: Kind = (
                    "new value" if old in (None, "") else "corrected" if corrects else "kept"
                )
                kind = "kept" if comparable(new) in map(comparable, former.get(name, ())) else kind
                self._list(kind, batch, name, of and of.age_days, old, new)
                taken |= {} if kind == "kept" else {name: new}
        return taken


def _repeats(earlier: Earlier, batches: list[int], specimens: list[int]) -> bool:
    """Whether these are most of what an earlier file held. Under its name, half is enough."""
    held, ids = (earlier.specimens, specimens) if earlier.specimens else (earlier.batches, batches)
    enough = 2 * _shared(held, ids) + earlier.same_name > max(sum(map(len, held)), 1)
    return earlier.same_content or enough


def _is_older_copy(
    pairs: Pairs,
    rows: Iterable[Batch],
    stored: Sequence[Batch],
    earlier: Sequence[Earlier],
    again: list[int],
) -> bool:
    """Whether the file lacks half of its register's newest results, and more than it brings."""
    fuller = [one.specimens for one in earlier if 2 * _shared(one.specimens, again) > len(again)]
    held = _ids([max(fuller, key=lambda runs: max(run.stop for run in runs), default=())])
    sources = {b: [s.import_id or 0 for s in b.specimens if s.id in held] for b in stored}
    last = max((id for ids in sources.values() for id in ids), default=0)
    newest = {batch: ids.count(last) for batch, ids in sources.items() if last in ids}
    given = {old: len(new.specimens) for new, old in pairs.items()}
    lost = sum(min(n, max(len(sources[b]) - given.get(b, 0), 0)) for b, n in newest.items())
    known = {new: sum(not s.void for s in old.specimens) for new, old in pairs.items()}
    gained = sum(max(len(new.specimens) - known.get(new, 0), 0) for new in rows)
    return lost > gained and 2 * lost >= sum(newest.values())


def _ids(spans: Iterable[Sequence[range]]) -> set[int]:
    return set().union(*(run for runs in spans for run in runs))


def _shared(runs: Sequence[range], ids: list[int]) -> int:
    return sum(bisect_left(ids, run.stop) - bisect_left(ids, run.start) for run in runs)


def _survivors(same: Pairs, stored: Sequence[Batch]) -> Pairs:
    """The file's batch for each stored one. Rows of batches that were merged become one too."""
    by_id, found = {batch.id: batch for batch in stored}, Pairs()
    for new, old in sorted(same.items(), key=lambda pair: pair[1].removed):
        passed = {old.id}
        while old.merged_into in by_id and old.merged_into not in passed:
            passed.add((old := by_id[old.merged_into or 0]).id)
        if (first := found.setdefault(old, new)) is not new:
            twins = zip(new.specimens, first.twins(new.specimens), strict=True)
            first.specimens += [specimen for specimen, twin in twins if not twin]
    return found


def _is_near(old: Specimen, new: Specimen, step: float = 1.0) -> bool:
    one_age = max(old.age_days, new.age_days) <= SAME_AGE * min(old.age_days, new.age_days)
    return one_age and abs(old.strength_mpa - new.strength_mpa) < step * MAX_ROUNDING


def _may_be_rounded(old: Specimen, new: Specimen) -> bool:
    """Whether one strength may be the other, to the nearest 0.1, 0.5 or 1 MPa."""
    ways = product((old.strength_mpa, new.strength_mpa), (0.1, 0.5, 1.0))
    return any(_is_near(old, new, step) and comparable(x / step).is_integer() for x, step in ways)


def _brief(batch: Batch) -> dict[str, Any]:
    facts = {name: batch.facts.get(name, "") for name in ("source", "cast_date", "mix_code")}
    return {"batch": batch.name, **facts, "results": [s[:2] for s in batch.specimens]}
