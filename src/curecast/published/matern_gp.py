"""A GP with one length scale, on standardised amounts, three ratios and age."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from curecast import metrics, parallel
from curecast.arrays import Floats, Ints
from curecast.gp.kernels import Profile
from curecast.published.method import PublishedMethod, TrainingSet, check_option
from curecast.published.regression import MAX_ROWS, GaussianProcess, GpSettings, maximise
from curecast.register.register import Register
from curecast.storable import storable

RATIOS = ("water_cement_ratio", "water_binder_ratio", "sand_ratio")
KERNELS: dict[str, Profile] = {
    "RBF": "squared-exponential",
    "Matérn 0.5": "exponential",
    "Matérn 1.5": "matern32",
    "Matérn 2.5": "matern52",
}
ROWS_WORTH_WORKERS = 700


@storable("matern_gp")
@dataclass(frozen=True, eq=False)
class MaternGp(PublishedMethod):
    """The best of `KERNELS`, and the `scores` of each on the training rows.

    As in the paper, strength is not centred and age enters in days.
    """

    centre: Floats
    spread: Floats
    gp: GaussianProcess
    scores: dict[str, Floats]

    @classmethod
    def fit(cls, register: Register, *, select: str = "held-out") -> Self:
        """Choose the kernel on "held-out" mixes, or on its "fit", which favours the roughest."""
        check_option("select", select, ("held-out", "fit"))
        data = TrainingSet.of(register, "matern-gp", RATIOS, MAX_ROWS)
        x, y = data.scope.with_age(data.x, data.ages), data.y
        centre, spread = x.mean(axis=0), x.std(axis=0)
        x = (x - centre) / spread
        job, heavy = partial(_try_kernel, x, y, data.mixes), len(y) > ROWS_WORTH_WORKERS
        fits = parallel.run(job, list(KERNELS.values()), "Trying kernels", heavy=heavy)
        scores = {name: np.array([score[name] for _, score in fits]) for name in fits[0][1]}
        errors = -scores["training_r2"] if select == "fit" else scores["held_out_rmse_mpa"]
        best = GaussianProcess(fits[np.argmin(errors)][0], x, y)
        return cls(data.scope, data.notes, centre, spread, best, scores)

    def moments(self, x: Floats, ages: Floats) -> Floats:
        return self.gp.predict((self.scope.with_age(x, ages) - self.centre) / self.spread)

    def diagnostics(self) -> dict[str, pd.DataFrame]:
        table = pd.DataFrame({"kernel": list(KERNELS), **self.scores})
        table["chosen"] = table["kernel"].map(KERNELS) == self.gp.settings.profile
        return {"Kernels": table}


def _try_kernel(
    x: Floats, y: Floats, groups: Ints, profile: Profile
) -> tuple[GpSettings, dict[str, float]]:
    start = GpSettings.first_guess(profile, "none", x, y)
    gp = maximise(replace(start, lengths=start.lengths[:1]), x, y, fit_noise=True)[0]
    return gp.settings, {
        "length_scale": gp.settings.lengths[0],
        "noise_mpa": gp.settings.noise,
        "log_likelihood": -gp.cholesky.loss(),
        "training_r2": metrics.r2(y, y - gp.settings.noise**2 * gp.cholesky.alpha),
        "held_out_rmse_mpa": metrics.rmse(y, y - gp.cholesky.held_out(groups)[0]),
    }
