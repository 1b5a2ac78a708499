"""scikit-learn's calibrators, through its public interface, on a classifier that repeats given scores."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from calbench_peers.adapters import Array


class Given(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, scores: Array, y: Array | None = None) -> Self:
        self.classes_ = np.arange(max(2, scores.shape[1]))
        return self

    def predict(self, scores: Array) -> Array:
        raise NotImplementedError("Calibration reads the scores, never the predicted classes.")


class GivenProbabilities(Given):
    def predict_proba(self, scores: Array) -> Array:
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


class GivenMargins(Given):
    def decision_function(self, scores: Array) -> Array:
        return scores[:, 0] if scores.shape[1] == 1 else scores


class ScikitLearn:
    """It sees the kind of score that the classifier gave, as it would in a user's own pipeline."""

    multiclass = True

    def __init__(self, method: str, score_kind: str) -> None:
        self.method, self.score_kind = method, score_kind

    def fit(self, scores: Array, y: Array, sample_weight: Array | None = None) -> Self:
        table, rows = scores.reshape(len(y), -1), np.arange(len(y))
        given = GivenProbabilities() if self.score_kind == "probability" else GivenMargins()
        model = CalibratedClassifierCV(
            FrozenEstimator(given.fit(table)), method=self.method, cv=[(rows, rows)]
        )
        self.model_ = model.fit(table, y, sample_weight=sample_weight)
        return self

    def predict(self, scores: Array) -> Any:
        p = self.model_.predict_proba(scores.reshape(len(scores), -1))
        return p[:, 1] if scores.ndim == 1 else p
