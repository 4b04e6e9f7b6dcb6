"""The prior's coefficients and hyperparameters from many labs, by empirical Bayes."""

from dataclasses import dataclass, replace

import numpy as np

from curecast.gp.likelihood import Objective
from curecast.model.default.fitting import Trainer
from curecast.model.default.prior import Prior, belief, generic
from curecast.register.columns import MATERIALS

# The starting belief counts as this many labs, for a parameter's mean and for its variance.
START_FOR_MEANS, START_FOR_VARIANCES = 0.5, 3.0
# Hyperparameters of fewer labs than this forecast a further one worse than those of all labs do.
MIN_FAMILY_LABS = 6
# A parameter of which all labs together say less than this much of one lab keeps its start.
MIN_LABS = 0.01
DAMPING = 2.0
# Too few labs vary any one material to learn a length scale for each.
LENGTHS = ("amount:", "ratio:")


@dataclass(frozen=True)
class Quadratic:
    """A likelihood of some named parameters θ: exp(θᵀ·pull − θᵀ·precision·θ / 2)."""

    names: tuple[str, ...]
    precision: np.ndarray
    pull: np.ndarray


@dataclass(frozen=True)
class LabFit:
    """What one lab's data says of the law's coefficients and of the log hyperparameters.

    A parameter of one of the lab's own columns goes by its generic name, such as "k:".
    """

    family: str
    coefficients: Quadratic
    hyperparameters: Quadratic

    @classmethod
    def of(cls, register, prior):
        trainer = Trainer(register, prior)
        found = trainer.tune()
        names, logs = tuple(found), np.log(list(found.values()))
        blocks = [Objective(*trainer.data(rows)) for rows in trainer.blocks]
        factors = [block.evaluate(logs) for block in blocks]
        derivatives = map(Objective.derivatives, blocks, factors)
        gradient, curvature = map(sum, zip(*derivatives, strict=True))
        law = _of_coefficients(trainer)
        # A size that tends to zero has a slope but next to no curvature: its pull must be bounded.
        curvature += np.diag(DAMPING * np.abs(gradient))
        at = np.arange(len(gradient))
        if not register.materials:
            # Such a register is asked only what the lack of a recipe costs.
            at = np.flatnonzero([name.startswith("no_recipe") for name in names])
            law = Quadratic((), np.zeros((0, 0)), np.zeros(0))
        block, names = curvature[np.ix_(at, at)], tuple(names[place] for place in at)
        logs = Quadratic(names, block, block @ logs[at] - gradient[at])
        own = {*register.materials, *register.factors} - MATERIALS.keys()
        return cls(trainer.structure.encoder.family, _renamed(law, own), _renamed(logs, own))


def _of_coefficients(trainer):
    """The trainer's likelihood, on the coefficients' own scales."""
    law = trainer.structure.law
    precision = trainer.precision / np.outer(law.prior_sd, law.prior_sd)
    return Quadratic(law.names, precision, trainer.pull / law.prior_sd + precision @ law.prior_mean)


def pooled(small, large=()):
    """The prior that makes these labs likeliest. Other families start from Portland concrete's.

    The `large` sets teach the law alone: five are too few to place the hyperparameters. The few
    labs of another family are too alike to narrow any coefficient's spread.
    """
    base = Prior.base()
    ordinary = [fit for fit in small if fit.family == "portland"]
    portland = base.with_(Prior(_coefficients([*ordinary, *large], base)))
    families = {"study": Prior(hyperparameters=_hyperparameters(ordinary, base))}
    for name in ("cementless", "foamed"):
        own, fits = base.families[name], [fit for fit in small if fit.family == name]
        start = portland.with_(families["study"]).with_(own)
        found = {
            key: (mean, max(sd, belief(start.coefficients, key)[1]))
            for key, (mean, sd) in _coefficients(fits, start).items()
        }
        if name == "cementless" and "k:" in found:
            found |= _like_fly_ash(found["k:"][0], start.coefficients)
            # Activated, an addition does not gain as it does beside cement, but as the unnamed do.
            additions = [material for material, role in MATERIALS.items() if role == "addition"]
            for pace in found.keys() & {"gain:", "late:"}:
                found |= {pace + addition: found[pace] for addition in additions}
        tuned = _hyperparameters(fits, start) if len(fits) >= MIN_FAMILY_LABS else {}
        families[name] = own.with_(Prior(found, tuned))
    return replace(portland, families=base.families | families)


def _coefficients(fits, start):
    found = _normal([fit.coefficients for fit in fits], start.coefficients)
    # A fresh test's link to strength differs with the admixtures, so each lab learns its own.
    return {name: entry for name, entry in found.items() if not name.startswith("fresh:")}


def _like_fly_ash(k, coefficients):
    """The named additions' k, on the scale on which fly ash has the unnamed precursors'.

    With no cement to compare with, the labs fix only k and the level together.
    """
    scale = k / coefficients["k:fly_ash"][0]
    named = (name for name in coefficients if name.startswith("k:") and name != "k:")
    return {name: tuple(scale * value for value in coefficients[name]) for name in named}


def _hyperparameters(fits, start):
    in_logs = {name: (np.log(entry[0]), entry[1]) for name, entry in start.hyperparameters.items()}
    found = {}
    for name, (mean, sd) in _normal([fit.hyperparameters for fit in fits], in_logs).items():
        _, below, *above = belief(start.hyperparameters, name)
        found[name] = (np.exp(mean), sd, *(sd * spread / below for spread in above))
    return found


def _normal(labs, start):
    """Each parameter's mean across labs, and the standard deviation of a new lab's about it."""
    names = sorted({name for lab in labs for name in lab.names})
    if not names:
        return {}
    first_mean, first_sd = np.array([belief(start, name) for name in names]).T
    pickers = [np.eye(len(names))[[names.index(name) for name in lab.names]] for lab in labs]
    variance = first_sd**2
    for _ in range(10):
        # The likelihood of the means, once each lab's own departure from them is integrated out.
        precision = np.diag(START_FOR_MEANS / first_sd**2)
        pull, marginals = precision @ first_mean, []
        for lab, picker in zip(labs, pickers, strict=True):
            damping = np.linalg.inv(np.eye(len(picker)) + lab.precision * (picker @ variance))
            marginals.append((damping @ lab.precision, damping @ lab.pull))
            precision += picker.T @ marginals[-1][0] @ picker
            pull += marginals[-1][1] @ picker
        mean, squares, counts = np.linalg.solve(precision, pull), 0 * variance, 0 * variance
        for (lab_precision, lab_pull), picker in zip(marginals, pickers, strict=True):
            squares += (lab_pull - lab_precision @ picker @ mean) ** 2 @ picker * variance**2
            counts += lab_precision.diagonal() @ picker * variance
        variance = (START_FOR_VARIANCES * first_sd**2 + squares) / (START_FOR_VARIANCES + counts)
    sd = np.sqrt(variance * (1 + 1 / (counts + START_FOR_VARIANCES)))
    return {name: (mean[at], sd[at]) for at, name in enumerate(names) if counts[at] > MIN_LABS}


def _renamed(likelihood, own):
    names = [
        generic(name) if name.partition(":")[2] in own or name.startswith(LENGTHS) else name
        for name in likelihood.names
    ]
    return replace(likelihood, names=tuple(names))
