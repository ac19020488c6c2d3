"""A loaded estimator is the one that was saved, and goes on learning as that would."""

import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sklearn
from models import SCHEDULE, TASKS, fitted_state, stream
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import SGDClassifier as TheirClassifier
from strategies import make_targets

import hingeline
from hingeline import SGDClassifier, SGDOneClassSVM, SGDRanker, SGDRegressor, estimators

pytestmark = pytest.mark.filterwarnings("ignore:Class PassiveAggressive", "ignore:Maximum number")

X = np.random.default_rng(0).normal(size=(120, 9)) * (
    np.random.default_rng(1).random((120, 9)) < 0.6
)
X[:, 0], X[:, 4] = X[:, 0] + 3, 0
CLASSES, QUANTITY = make_targets(X, 3), make_targets(X, None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def reloaded(path):
    def save_and_load(model):
        hingeline.save(model, path)
        return hingeline.load(path)

    return save_and_load


def assert_identical(actual, expected):
    """Equal in value, type, dtype and shape, all the way down."""
    assert type(actual) is type(expected)
    if isinstance(expected, BaseEstimator):
        assert_identical(actual.get_params(deep=False), expected.get_params(deep=False))
        assert_identical(fitted_state(actual), fitted_state(expected))
    elif isinstance(expected, np.random.RandomState):
        assert_identical(actual.get_state(), expected.get_state())
    elif isinstance(expected, dict):
        assert_identical(list(actual.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_identical(*pair)
    elif sparse.issparse(expected):
        assert_identical(actual.toarray(), expected.toarray())
    else:
        assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("name", estimators.__all__)
def test_every_estimator_unfitted_and_fitted(name, reloaded):
    model = getattr(hingeline, name)()
    assert_identical(reloaded(model), model)
    loaded = reloaded(model.fit(rows := np.abs(X), CLASSES))  # as the chi-squared maps need
    assert_identical(loaded, model)
    for method in "predict", "decision_function", "transform":
        if hasattr(model, method):
            assert_identical(getattr(loaded, method)(rows), getattr(model, method)(rows))


RULES = {
    "default": {},
    "default, L1": {"penalty": "l1", "alpha": 0.01},
    "default, averaged": {"average": 30},
    "scheduled": SCHEDULE,
    "scheduled, elastic": SCHEDULE | {"penalty": "elasticnet", "alpha": 0.01},
    "scheduled, averaged": SCHEDULE | {"average": 30, "alpha": 0.1},
    "scheduled, positive": SCHEDULE | {"positive": True, "average": True},
}
LEARNERS = {
    **{str(task): (task.model, task.targets(X)) for task in TASKS},
    "one class": (SGDOneClassSVM, CLASSES),
    "ranker": (SGDRanker, CLASSES),
    "multinomial": (lambda: SGDClassifier("multinomial"), CLASSES),
    "poisson": (lambda: SGDRegressor("poisson"), CLASSES),
}
for rule, given in RULES.items():
    LEARNERS |= {
        f"two classes, {rule}": (lambda given=given: SGDClassifier(**given), CLASSES > 0),
        f"targets, {rule}": (lambda given=given: SGDRegressor(**given), np.c_[QUANTITY, CLASSES]),
    }
    for kind, y in {"balanced": CLASSES, "labels": np.c_[CLASSES > 0, CLASSES > 1]}.items():
        LEARNERS[f"{kind}, {rule}"] = (
            lambda given=given: SGDClassifier(class_weight="balanced", **given),
            y,
        )


STARTS = ["fit", "partial_fit", "read", "edited"]
LAYOUTS = [X, sparse.csr_array(X), X.astype("f4")]


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("learner", LEARNERS)
def test_training_goes_on_as_if_never_stopped(learner, start, reloaded):
    make, y = LEARNERS[learner]
    # Each learner meets each layout, and so does each start.
    rows = LAYOUTS[([*LEARNERS].index(learner) + STARTS.index(start)) % len(LAYOUTS)]
    model = make().set_params(random_state=np.random.RandomState(0))
    model.fit(rows[:70], y[:70]) if start == "fit" else stream(model, rows[:70], y[:70], 25)
    if start in ("read", "edited"):
        model.coef_[..., 1] += start == "edited"
    loaded = reloaded(model)
    assert_identical(loaded.predict(rows), model.predict(rows))
    assert_identical(loaded, model)
    assert_identical(stream(loaded, rows[70:], y[70:], 7), stream(model, rows[70:], y[70:], 7))


def test_parameters_that_changed_after_training(reloaded):
    model = stream(SGDRegressor("poisson", random_state=0), X, CLASSES)
    loaded = reloaded(model.set_params(loss="huber", alpha=0.1))
    assert_identical(loaded.predict(X), model.predict(X))
    assert_identical(stream(loaded, X, QUANTITY), stream(model, X, QUANTITY))


DAYS = np.array(["2020-01-01", "2021-06-01", "2024-02-29"], "M8[D]")


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([0, 7, 2**64 - 1], np.uint64),
        np.array([-1, 0, 1], ">i2"),
        np.array([-1, 0, 1], np.float16),
        np.array(["", "no\0t", "\N{SNOWMAN}\ud800"], "U9"),
        np.array(["a", "b", "\ud800"], object),
        DAYS,
        DAYS.astype("M8[ns]"),
        DAYS - DAYS[0],
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_classes_of_any_type(classes, reloaded):
    y = classes[CLASSES % len(classes)]
    model = SGDClassifier(class_weight={classes.tolist()[1]: np.float32(2)}, random_state=0)
    if classes.dtype.kind == "m":
        model.class_weight = None
    loaded = reloaded(model.fit(X, y))
    assert_identical(loaded.predict(X), model.predict(X))
    assert_identical(loaded.partial_fit(X, y), model.partial_fit(X, y))


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 10**30, 0.1, np.inf, -np.inf, np.nan, "\ud800", b"\xff", (1, [2])],
        [
            np.float32(0.1),
            np.int8(3),
            np.True_,
            np.str_("a"),
            np.str_(""),
            np.bytes_(b"a"),
            DAYS[0],
        ],
        [Fraction(1, 3), Decimal("0.10"), datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2)],
        {1: np.ones(1), "1": np.ones(2), np.int64(2): 1, (1, 2): 3, None: 4, "\ud800": np.ones(3)},
        [np.zeros((0, 99)), np.zeros((2, 99)), np.array(1.0), np.eye(3, 300).T, np.eye(3, 300)],
        [np.array([[1, "a"]], object), np.array(["a"], "T"), np.array([b"a", b"bc"])],
        [sparse.csr_matrix(X), sparse.csc_array(X.astype("f4")), sparse.csr_array((2, 3))],
    ],
)
def test_values_keep_their_types(value, reloaded):
    model = SGDClassifier()
    model.note = value
    assert_identical(reloaded(model).note, value)


def test_a_generator_keeps_its_spare_normal(reloaded):
    random = np.random.RandomState(0)
    random.normal()
    assert reloaded(SGDClassifier(random_state=random)).random_state.normal() == random.normal()


def test_feature_names_are_still_checked(reloaded):
    frame = pd.DataFrame(X, columns=list("abcdefghi"))
    loaded = reloaded(model := SGDClassifier().fit(frame, CLASSES))
    assert_identical(loaded, model)
    with pytest.raises(ValueError, match="feature names should match"):
        loaded.predict(frame.iloc[:, ::-1])


def test_sparsified_and_assigned_weights(reloaded):
    model = stream(SGDClassifier(penalty="l1", random_state=0), X, CLASSES).sparsify()
    assert_identical(loaded := reloaded(model), model)
    assert_identical(stream(loaded, X, CLASSES), stream(model, X, CLASSES))
    by_hand = SGDClassifier()
    by_hand.coef_, by_hand.intercept_, by_hand.classes_ = X[:1].tolist(), 0.5, ["no", "yes"]
    assert_identical(reloaded(by_hand).predict(X), by_hand.predict(X))


def test_metadata_requests(reloaded):
    with sklearn.config_context(enable_metadata_routing=True):
        model = SGDClassifier().set_fit_request(sample_weight="w", X_val=True)
        model.set_score_request(sample_weight=False)
    assert str(reloaded(model).get_metadata_routing()) == str(model.get_metadata_routing())


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("rule", ["default", "scheduled, averaged"])
def test_size_follows_the_columns_in_use(rule, start, reloaded, path):
    wide = sparse.csr_array(X)
    wide = sparse.csr_array((wide.data, wide.indices * 1000, wide.indptr), (len(X), 1 << 18))
    model = SGDClassifier(random_state=0, **RULES[rule])
    model.fit(wide, CLASSES) if start == "fit" else stream(model, wide, CLASSES).coef_
    loaded = reloaded(model)
    assert path.stat().st_size < 20_000
    assert_identical(stream(loaded, wide, CLASSES), stream(model, wide, CLASSES))


class Stacked(TransformerMixin, BaseEstimator):
    """Stands for a class with a nested model and state of its own."""

    def fit(self, X, y):
        self.parts_, self._shift = [SGDRegressor().fit(X, y)], X.mean(axis=0)
        return self

    def transform(self, X):
        return self.parts_[0].predict(X - self._shift)[:, None]

    def get_feature_names_out(self, input_features=None):
        return np.array(["score"], object)

    def _saved_state(self):
        return {"shift": self._shift}

    def _restore_state(self, state):
        self._shift = state["shift"]


def test_a_new_class_needs_only_to_be_exported(reloaded, monkeypatch):
    monkeypatch.setattr(estimators, "__all__", [*estimators.__all__, "Stacked"])
    monkeypatch.setattr(estimators, "Stacked", Stacked, raising=False)
    model = Stacked().fit(X, QUANTITY).set_output(transform="pandas")
    pd.testing.assert_frame_equal(reloaded(model).transform(X), model.transform(X))


class Mine(SGDClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Mine(), "test_saving.Mine"),
        (TheirClassifier(), r"sklearn\..*SGDClassifier"),
        ({"coef_": 1}, "builtins.dict"),
        (SGDClassifier(loss=len), "model.loss .* builtins.builtin_function"),
        (SGDClassifier(class_weight={1: object()}), "class_weight.1 "),
        (SGDClassifier(alpha=np.complex64(1)), "alpha .* complex64"),
        (SGDClassifier(random_state=np.random.RandomState(np.random.PCG64())), "random_state"),
    ],
)
def test_code_is_refused_by_name(model, message, path):
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match=message):
        hingeline.save(model, path)
    assert path.read_bytes() == b"old"


def test_what_would_not_load_is_not_saved(path):
    model = SGDClassifier().fit(X, CLASSES)
    model.intercept_ = model.intercept_[:2]
    with pytest.raises(ValueError, match="cannot be saved: intercept_ does not match"):
        hingeline.save(model, path)
    assert not path.exists()
