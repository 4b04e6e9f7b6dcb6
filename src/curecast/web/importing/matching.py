"""Which stored batch each batch of a file is.

A batch is its plant, name and cast date. A row with no name goes by its mix and recipe instead.
Any other likeness is only a reason to ask. `_verdict` is the whole rule.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import chain, islice, product
from typing import Self

from curecast.web.store.records import COVARIATE, Batch, Inputs, comparable

UNLIKE, UNCLEAR, SAME, CERTAIN = range(4)
MAX_TRIED = 10
"""Of the stored batches that share one clue with a row."""
MAX_DAYS_OFF = 3
"""A typed pour is cast today unless one says otherwise, so its date may be a weekend out."""
_ENDING = re.compile(r"(.+) \((.+)\)")
_SPELLING = re.compile(r"[\W_]+|(?<!\d)0+(?=\d)")

Incoming = Mapping[Batch, str]
"""A file's batches, each with its name as typed."""
Pairs = dict[Batch, Batch]
"""The stored batch for each of a file's."""


class _Traits:
    """What tells a batch from others. A stored one also goes by all that was corrected by hand."""

    def __init__(self, batch: Batch, name: str) -> None:
        self.batch, self.former = batch, batch.former.get(None, {})
        self.plant, self.day = batch.facts.get("source", ""), batch.facts.get("cast_date", "")
        self.plants = {self.plant, *(one or "" for one in self.former.get("source", ()))}
        self.days = {self.day, *(one or "" for one in self.former.get("cast_date", ()))}
        self.names = {name, *self.former.get("batch", ())} - {""}
        # A stored name may have been given a number, its plant or its date to make it unique.
        for ended in filter(None, map(_ENDING.fullmatch, {batch.name, *self.names})):
            parts = set(ended[2].split(", ")) - self.plants - self.days
            if batch.id and all(part.isdecimal() for part in parts):
                self.names.add(ended[1])
        self.spellings = {_SPELLING.sub("", name.casefold()) for name in self.names}
        self.outline = {*self.spellings, *product(self.plants, self.days)}

    def in_full(self, facts: list[str], own: bool, loose: bool) -> Self:
        """With its mix and results, which only one that shares an `outline` needs, and its clues.

        A plant and a date are a clue with a mix and a result. If `loose` they need no result, and
        within one's `own` register no mix.
        """
        first = self.batch.facts | {fact: values[0] for fact, values in self.former.items()}
        self.mix = {fact: comparable(first[fact]) for fact in facts if first.get(fact)}
        self.results = {(round(s[0], 4), round(s[1], 4)) for s in self.batch.specimens}
        mixes = [tuple(self.mix.values()), *[None] * own]
        by_place = product(self.plants, self.days, mixes, [*self.results, *[None] * loose])
        by_name = product(self.spellings, [None, *self.days, *self.results])
        self.clues = set(map(hash, chain(by_name, by_place)))
        return self


def identical(rows: Iterable[Batch], stored: list[Batch]) -> Pairs:
    """The rows that are just as they are stored, which most of next week's file is."""
    index, names = defaultdict(list), {batch.name for batch in rows}
    for old in reversed(stored):
        told = old.name in names if old.named else old.specimens or "cast_date" in old.facts
        if told and not old.removed:
            index[old.content].append(old)
    return {new: equal.pop() for new in rows if index and (equal := index.get(new.content))}


def pair(
    rows: Incoming, stored: list[Batch], inputs: Inputs, filed: set[int], own: bool
) -> tuple[Pairs, Pairs]:
    """The pairs that are the same batch, and those that may be.

    Args:
        filed: The ids of the stored batches that files like this one had.
        own: Whether all of `stored` came from earlier versions of this very register.
    """
    waiting = [_Traits(batch, name) for batch, name in rows.items() if stored]
    olds = [_Traits(b, b.name * b.named) for b in (stored if own else stored[::-1]) if rows]
    common = {k for new in waiting for k in new.outline} & {k for old in olds for k in old.outline}
    facts = ["mix_code", "location", *(name for name in inputs if inputs[name] != COVARIATE)]
    loose = own or not all(one.names for one in (*waiting, *olds))
    waiting = [new.in_full(facts, own, loose) for new in waiting if new.outline & common]
    index: dict[int, dict[_Traits, None]] = defaultdict(dict)
    for old in olds:
        for clue in old.in_full(facts, own, loose).clues if old.outline & common else ():
            index[clue][old] = None
    pairs: dict[int, Pairs] = {CERTAIN: {}, SAME: {}, UNCLEAR: {}}
    for wanted in pairs:  # No row takes what another has a better claim to.
        trying, waiting = waiting, []
        for new in trying:
            tried = {old for clue in new.clues for old in islice(index.get(clue, ()), MAX_TRIED)}
            verdict, partner = _best(new, {old: _verdict(new, old, filed, own) for old in tried})
            if verdict >= wanted:
                pairs[verdict][new.batch] = partner.batch
                for clue in partner.clues:
                    del index[clue][partner]
            elif verdict:
                waiting.append(new)
    return pairs[CERTAIN] | pairs[SAME], pairs[UNCLEAR]


def _best(new: _Traits, verdicts: dict[_Traits, int]) -> tuple[int, _Traits]:
    """The likest stored batch. A name that fits two equally is a question, about the later."""
    ranks = {}
    for old, verdict in verdicts.items():
        if verdict > (UNCLEAR if old.batch.removed else UNLIKE):
            share = len(new.results & old.results) / len(old.results or [0])
            where = new.plant in old.plants, new.day in old.days
            ranks[old] = verdict, share, where, new.mix == old.mix, not old.batch.removed
    if not (top := max(ranks.values(), default=None)):
        return UNLIKE, new
    best = sorted((old for old in ranks if ranks[old] == top), key=lambda old: old.batch.id)
    if top[0] == UNCLEAR or (top[0] == SAME and top[-1] and new.names and best[1:]):
        return UNCLEAR, best[-1]
    return top[0], best[0]


def _verdict(new: _Traits, old: _Traits, filed: set[int], own: bool) -> int:
    """A blank plant or date tells no two apart. Within its `own` register, a row gets corrected."""
    there, dated = new.plant in old.plants and new.day in old.days, new.day and old.day
    one_plant = new.plant in old.plants or not (new.plant and old.plant)
    shared = not new.results.isdisjoint(old.results)
    repeats = shared and (old.results <= new.results or new.results <= old.results)
    if new.names & old.names:
        if one_plant and (new.day in old.days or not dated):
            return CERTAIN if shared or (own and there) else UNCLEAR if _at_odds(new, old) else SAME
        if own or repeats:
            return UNCLEAR
    elif there:
        nameless, one_mix = not (new.names and old.names), new.mix == old.mix
        if nameless and ((one_mix and (shared or dated or own)) or (own and repeats)):
            return CERTAIN if shared else SAME
        if (one_mix and repeats) or (own and (shared or one_mix or (nameless and dated))):
            return UNCLEAR
    one_plant |= new.plant.casefold() == old.plant.casefold()
    if not one_plant or new.spellings.isdisjoint(old.spellings):
        return UNLIKE
    apart = (date.fromisoformat(new.day) - date.fromisoformat(old.day)).days if dated else 0
    return UNCLEAR if abs(apart) <= (0 if old.batch.id in filed else MAX_DAYS_OFF) else UNLIKE


def _at_odds(new: _Traits, old: _Traits) -> bool:
    """Whether namesakes that share no result are two concretes, as a plant or a date would show."""
    ours, theirs = ({s[0] for s in one.batch.specimens if not s.specimen_id} for one in (new, old))
    differing = {name for name, value in new.mix.items() if old.mix.get(name, value) != value}
    if new.day and old.day and new.plant in old.plants:  # One more cube is no other plant.
        return not new.plant and (len(ours & theirs) > 1 or "mix_code" in differing)
    return bool(ours & theirs or differing or (new.day and not old.day and old.results))
