"""From a register to rows, and from rows to their prior mean and covariance."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from curecast.arrays import Floats
from curecast.errors import InputError
from curecast.gp.terms import Kernel
from curecast.model.default import rows as column
from curecast.model.default.covariance import Covariance
from curecast.model.default.curve import KNOTS
from curecast.model.default.encoder import Encoder
from curecast.model.default.features import BatchFeatures, Scaler
from curecast.model.default.fresh import FreshTests
from curecast.model.default.law import Law
from curecast.model.default.rows import Rows, specimen_codes
from curecast.register.register import Register
from curecast.storable import storable

# A batch with no date is taken to be cast this long after the latest one.
NEXT_BATCH_DAYS = 7.0
MAX_RESULTS_A_BATCH = 200


@storable("default.structure")
@dataclass(frozen=True)
class Structure:
    """All that shapes the Gaussian process, short of its hyperparameters.

    Attributes:
        usual_specimen: What a blank specimen type is taken for.
        dated: Whether the training register has cast dates, and so a drift.
        next_day: The day of an undated batch. None if some in training had no date: such batches
            then lie at the average of the drift.
        usual_count: The number of specimens in a result that is forecast.
    """

    encoder: Encoder
    scaler: Scaler
    fresh: FreshTests
    law: Law
    usual_specimen: int
    dated: bool
    next_day: float | None
    usual_count: float = 1.0
    covariance: ClassVar = Covariance

    @classmethod
    def learn(cls, register: Register, features: BatchFeatures) -> "Structure":
        """The structure that suits a register, with no law yet."""
        results = register.results
        tested = features[np.unique(results["row"])]
        codes = specimen_codes(register.result_columns["specimen"], -1)
        late = results["count"][results["age_days"] >= results["age_days"].median()]
        last = tested.day.max() if len(tested) else np.nan
        return cls(
            features.encoder,
            Scaler.of(tested),
            FreshTests.fit(register, features),
            Law((), *np.zeros((3, 0))),
            usual_specimen=int(np.bincount(codes[codes >= 0], minlength=1).argmax()),
            dated=not np.isnan(tested.day).all(),
            next_day=None if np.isnan(last) else last + NEXT_BATCH_DAYS,
            usual_count=late.median() if len(late) else 1.0,
        )

    def rows(self, register: Register, features: BatchFeatures) -> tuple[Rows, Floats]:
        """The register's results; and each batch's tank-cured test to come, but for its age."""
        results, law = register.result_columns, self.law.values
        if (counts := np.bincount(results["row"], minlength=1)).max() > MAX_RESULTS_A_BATCH:
            raise InputError(
                f"Batch {register.labels('batch')[counts.argmax()]} has {counts.max():,} results, "
                f"and the limit is {MAX_RESULTS_A_BATCH}. Give each pour its own batch name."
            )
        fresh, left = self.fresh.departures(register, features)
        air, air_sd = self.fresh.extra_air(register, features)
        link = np.array([law.get(f"fresh:{place}", 0) for place in range(fresh.shape[1])])
        mill_sd = self.encoder.mill_sd * np.isnan(features.mill)
        unmeasured = np.hypot(law.get("air", 0) * air_sd, law.get("mill", 0) * mill_sd)
        planned, usual = np.zeros((len(register), column.FRESH + len(link))), self.usual_specimen
        planned[:, column.SPECIMEN] = specimen_codes(register.labels("specimen"), usual)
        planned[:, column.SPARSITY] = 1
        planned[:, column.UNMEASURED] = np.sqrt(np.maximum(left @ link @ link, 0) + unmeasured**2)
        planned[:, column.AIR], planned[:, column.FRESH :] = air, fresh
        tests = planned[results["row"]]
        tests[:, column.AGE] = np.maximum(results["age_days"], KNOTS[0])
        tests[:, column.SPECIMEN] = specimen_codes(results["specimen"], usual)
        tests[:, column.SITE_CURED] = results["curing"] == "site"
        tests[:, column.SPARSITY] = self.usual_count / results["count"]
        tests[:, column.STRENGTH] = results["strength_mpa"]
        return Rows(features, results["row"], tests), planned

    def prior(self, rows: Rows) -> tuple[Floats, Kernel]:
        """The rows' prior mean, and their kernel before hyperparameters are applied."""
        (usual, mean, loadings), day = self.law.linearised(rows), rows.features.day
        if self.next_day is not None:
            day = np.where(np.isnan(day), self.next_day, day)
        covariance = self.covariance(rows, self.scaler, usual)
        return mean, covariance.kernel(loadings, day if self.dated else None)
