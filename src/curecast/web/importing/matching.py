"""Which stored batch each batch of a file is.

A batch is its plant, name and cast date. A row with no name goes by its mix and recipe instead.
Any other likeness is only a reason to ask. `_verdict` is the whole rule.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from datetime import date
from itertools import islice, product
from typing import Any

from curecast.web.store.records import Batch, Inputs, comparable

UNLIKE, UNCLEAR, SAME, CERTAIN = range(4)
MAX_TRIED = 10
"""Of the stored batches that share one clue with a row."""
MAX_DAYS_OFF = 3
"""A typed pour is cast today unless one says otherwise, so its date may be a weekend out."""

Pairs = dict[Batch, Batch]
"""The stored batch for each of a file's."""


class _Traits:
    """What tells a batch from others. A stored one also goes by all that was corrected by hand."""

    def __init__(self, batch: Batch, name: str, inputs: Inputs, filed: bool = False) -> None:
        former = batch.former.get(None, {})
        self.batch, self.filed, self.names = batch, filed, {name, *former.get("batch", ())}
        self.plants, self.days = (
            [value or "" for value in (batch.facts.get(fact), *former.get(fact, ()))]
            for fact in ("source", "cast_date")
        )
        # A stored name may have been given an ending to make it unique.
        for stored in (batch.name, *self.names) if batch.id else ():
            if ended := re.fullmatch(r"(.+) \((.+)\)", stored):
                parts = set(ended[2].split(", ")).difference(self.plants, self.days)
                self.names.add(ended[1] if all(map(str.isdecimal, parts)) else "")
        self.names.discard("")
        self.spellings = {re.sub(r"[\W_]+|(?<!\d)0+(?=\d)", "", n.casefold()) for n in self.names}
        first = batch.facts | {fact: values[0] for fact, values in former.items()}
        told = filter(first.get, ("mix_code", "location", *batch.recipe(inputs)))
        self.mix = {fact: comparable(first[fact]) for fact in told}
        self.results = {(round(s[0], 4), round(s[1], 4)) for s in batch.specimens}
        mixes = (None, hash(tuple(self.mix.items())))
        whose = [*self.spellings, *map(hash, product(self.plants, self.days, mixes))]
        self.clues = set(map(hash, product(whose, [None, *self.days, *self.results])))


def identical(incoming: Collection[Batch], stored: Sequence[Batch]) -> Pairs:
    """The rows that are just as they are stored, which most of next week's file is."""

    def content(batch: Batch) -> Hashable:
        results = tuple(specimen[:-2] for specimen in batch.specimens)
        return batch.named and batch.name, frozenset(batch.facts.items()), results

    index = defaultdict(list)
    for old in reversed(stored):
        if not old.removed and (old.named or old.specimens or "cast_date" in old.facts):
            index[content(old)].append(old)
    return {new: equal.pop() for new in incoming if index and (equal := index.get(content(new)))}


def alike(
    rows: Mapping[Batch, str],
    stored: Sequence[Batch],
    inputs: Inputs,
    filed: Collection[int] = (),
    own: bool = False,
) -> tuple[Pairs, Pairs]:
    """The pairs that are the same batch, and those that may be.

    Args:
        rows: A file's batches, each with its name as typed.
        filed: The ids of the stored batches that files like this one had.
        own: Whether all of `stored` came from earlier versions of this very register.
    """
    index: dict[int, dict[_Traits, None]] = defaultdict(dict)
    for batch in (stored if own else stored[::-1]) if rows else ():
        old = _Traits(batch, batch.name * batch.named, inputs, batch.id in filed)
        for clue in old.clues:
            index[clue][old] = None
    waiting = [_Traits(batch, name, inputs) for batch, name in rows.items()] if index else []
    pairs: dict[int, Pairs] = {CERTAIN: {}, SAME: {}, UNCLEAR: {}}
    for wanted, paired in pairs.items():  # No row takes what another has a better claim to.
        trying, waiting = waiting, []
        for new in trying:
            tried = {o for c in new.clues if c in index for o in islice(index[c], MAX_TRIED)}
            verdict, partner = _best(new, tried, own)
            if partner and verdict >= wanted:
                (paired if verdict == wanted else pairs[verdict])[new.batch] = partner.batch
                for clue in partner.clues:
                    del index[clue][partner]
            elif partner:
                waiting.append(new)
    return pairs[CERTAIN] | pairs[SAME], pairs[UNCLEAR]


def _best(new: _Traits, stored: Collection[_Traits], own: bool) -> tuple[int, _Traits | None]:
    """The likest of these. A name that fits two equally is a question, about the later."""
    ranks: dict[_Traits, tuple[Any, ...]] = {}
    for old in stored:
        if (verdict := _verdict(new, old, own)) > (UNCLEAR if old.batch.removed else UNLIKE):
            where = (new.plants[0] in old.plants, new.days[0] in old.days)
            shared = len(new.results & old.results) / len(old.results or [0])
            ranks[old] = verdict, shared, where, new.mix == old.mix, not old.batch.removed
    if not ranks:
        return UNLIKE, None
    top = max(ranks.values())
    best = sorted((old for old in ranks if ranks[old] == top), key=lambda old: old.batch.id)
    if top[0] == UNCLEAR or (top[0] == SAME and top[-1] and best[1:] and new.names):
        return UNCLEAR, best[-1]
    return top[0], best[0]


def _verdict(new: _Traits, old: _Traits, own: bool) -> int:
    """A blank plant or date tells no two apart. Within its `own` register, a row gets corrected."""
    plant, day = new.plants[0], new.days[0]
    there = plant in old.plants and day in old.days
    one_plant = plant in old.plants or not (plant and old.plants[0])
    shared = not new.results.isdisjoint(old.results)
    repeats = shared and (old.results <= new.results or new.results <= old.results)
    if new.names & old.names:
        if one_plant and (day in old.days or not (day and old.days[0])):
            return CERTAIN if shared or (own and there) else UNCLEAR if _at_odds(new, old) else SAME
        if own or repeats:
            return UNCLEAR
    elif there:
        nameless, one_mix = not (new.names and old.names), new.mix == old.mix
        if nameless and ((one_mix and (shared or day or own)) or (own and repeats)):
            return CERTAIN if shared else SAME
        if (one_mix and repeats) or (own and (shared or one_mix or (nameless and day))):
            return UNCLEAR
    if new.spellings.isdisjoint(old.spellings):
        return UNLIKE
    days = [date.fromisoformat(one) for one in (day, old.days[0]) if one]
    near = not days or abs((days[0] - days[-1]).days) <= (0 if old.filed else MAX_DAYS_OFF)
    return UNCLEAR if near and (one_plant or plant.lower() == old.plants[0].lower()) else UNLIKE


def _at_odds(new: _Traits, old: _Traits) -> bool:
    """Whether namesakes that lack a plant or a date, and share no result, are two concretes."""
    plant, day = new.plants[0], new.days[0]
    ours, theirs = ({s[0] for s in one.batch.specimens if not s.specimen_id} for one in (new, old))
    differing = {name for name, value in new.mix.items() if old.mix.get(name, value) != value}
    if day and old.days[0] and plant in old.plants:  # One further cube is no sign of another plant.
        return not plant and (len(ours & theirs) > 1 or "mix_code" in differing)
    return bool(ours & theirs or differing or (day and not old.days[0] and old.results))
