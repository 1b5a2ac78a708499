"""Any calibrator, inside a scikit-learn classifier."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, assert_all_finite, check_random_state, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from calbench.calibration import Calibration, calibrator
from calbench.contracts import Floats, Ints, ScoreKind
from calbench.errors import CalbenchError, Unavailable
from calbench.guard import refuse_pairwise_margins
from calbench.host.choice import format_choice
from calbench.host.registry import Plugins
from calbench.inputs import as_weights
from calbench.labels import column_labels, label_text


class CalibratedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose probabilities pass through a calbench calibrator.

    The calibrator learns from cross-validated scores, and the estimator is then refitted on all rows.

    Args:
        estimator: Its `predict_proba` is used if it has one, else `decision_function`. Wrap one that is
            fitted already in `sklearn.frozen.FrozenEstimator`. By default, logistic regression.
        calibrator: `name` or `name:key=value,key=value`. On several classes, a method for two is
            fitted to each class against the rest.
        cv: A number of stratified folds, or any scikit-learn splitter.
        random_state: Seeds the folds and the calibrator.
        plugins: Plugin files that offer the calibrator.

    After `fit`, `estimator_` and `calibrator_` hold the two fitted parts. `calbench.save` takes the second.
    """

    def __init__(
        self,
        estimator: Any = None,
        calibrator: str = "platt",
        *,
        cv: Any = 5,
        random_state: int | None = 0,
        plugins: Plugins = (),
    ) -> None:
        self.estimator = estimator
        self.calibrator = calibrator
        self.cv = cv
        self.random_state = random_state
        self.plugins = plugins

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """`sample_weight` counts rows. Rows that share a value in `groups` stay in one fold."""
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        X, labels, weights, groups = indexable(X, labels, as_weights(sample_weight), groups)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(np.unique(codes if weights is None else codes[weights > 0])) < 2:
            raise CalbenchError(
                f"The {len(labels)} samples hold one class or none. Give rows of each outcome."
            )
        base = self._base()
        seed = int(check_random_state(self.random_state).randint(2**31))
        fitted = _fitted(base, X, labels, weights)
        if isinstance(base, FrozenEstimator):
            rows, scores = np.arange(len(labels)), _scores(fitted, X)
            classes, codes = _known_to(fitted, labels)
        else:
            folds = list(self._splitter(codes, groups, seed).split(X, labels, groups))
            rows = np.concatenate([test for _, test in folds])
            scores = np.concatenate(
                [
                    _widened(_fitted(base, X, labels, weights, train), _safe_indexing(X, test), classes)
                    for train, test in folds
                ]
            )
        model = self._unfitted(len(classes), seed)
        model.fit(scores, codes[rows], None if weights is None else weights[rows])
        model.classes_ = tuple(map(label_text, classes))
        self.classes_, self.estimator_, self.calibrator_ = classes, fitted, model
        return self

    def predict_proba(self, X: Any) -> Floats:
        """`(n, k)` probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        p = self.calibrator_.predict(_scores(self.estimator_, X))
        return p if p.ndim == 2 else np.column_stack([1 - p, p])

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_interval(self, X: Any) -> Floats:
        """`(n, 2)` lower and upper probabilities of `classes_[1]`, or `(n, k, 2)` for several classes."""
        check_is_fitted(self)
        return self.calibrator_.predict_interval(_scores(self.estimator_, X))

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._base())
        tags.input_tags = replace(inner.input_tags, pairwise=False)
        return tags

    def _base(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    def _unfitted(self, classes: int, seed: int) -> Calibration:
        kind: ScoreKind = "probability" if hasattr(self._base(), "predict_proba") else "margin"
        build = partial(calibrator, kind=kind, random_state=seed, plugins=self.plugins)
        model = build(self.calibrator)
        if classes > 2 and not getattr(model._unfitted, "multiclass", False):
            return build(format_choice("one-vs-rest", {"of": self.calibrator}))
        return model

    def _splitter(self, y: Ints, groups: Any, seed: int) -> Any:
        if not isinstance(self.cv, int | np.integer):
            return check_cv(self.cv, y, classifier=True)
        folds = min(self.cv, max(2, np.bincount(y).max()))
        return (StratifiedKFold if groups is None else StratifiedGroupKFold)(
            folds, shuffle=True, random_state=seed
        )


def _fitted(estimator: Any, X: Any, y: Any, weights: Floats | None, rows: Ints | None = None) -> Any:
    if rows is not None:
        X, y, weights = _safe_indexing(X, rows), y[rows], None if weights is None else weights[rows]
    options = {}
    if weights is not None and not isinstance(estimator, FrozenEstimator):
        options = {_weight_argument(estimator): weights}
    return clone(estimator).fit(X, y, **options)


def _weight_argument(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise Unavailable(
            f"{type(estimator).__name__} does not take weights: its fit() has no sample_weight."
        )
    return "sample_weight"


def _scores(estimator: Any, X: Any) -> Floats:
    refuse_pairwise_margins(estimator, len(estimator.classes_), "The estimator")
    score = estimator.predict_proba if hasattr(estimator, "predict_proba") else estimator.decision_function
    return np.asarray(score(X), dtype=np.float64)


def _widened(estimator: Any, X: Any, classes: Any) -> Floats:
    """Scores with a column for every class, the lowest for one that this fold never saw."""
    scores = _scores(estimator, X)
    if len(estimator.classes_) == len(classes):
        return scores
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores]) / 2
    wide = np.full(
        (len(scores), len(classes)), 0 if hasattr(estimator, "predict_proba") else scores.min() - 1.0, float
    )
    wide[:, np.searchsorted(classes, estimator.classes_)] = scores
    return wide


def _known_to(estimator: Any, labels: Any) -> tuple[Any, Ints]:
    """The classes of a fitted estimator, which the calibration rows need not all hold."""
    classes = np.asarray(estimator.classes_)
    return classes, column_labels(labels, len(classes), list(classes))[0]
