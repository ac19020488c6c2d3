"""scikit-learn classes: parameters, validation and fitted attributes around the engine."""

from hingeline.estimators.linear_svm import LinearSVC, LinearSVR
from hingeline.estimators.local_svm import LocalSVC, LocalSVR
from hingeline.estimators.nystroem import Nystroem
from hingeline.estimators.one_class import SGDOneClassSVM
from hingeline.estimators.passive_aggressive import (
    PassiveAggressiveClassifier,
    PassiveAggressiveRegressor,
)
from hingeline.estimators.perceptron import Perceptron
from hingeline.estimators.ranker import SGDRanker
from hingeline.estimators.samplers import (
    AdditiveChi2Sampler,
    PolynomialCountSketch,
    RBFSampler,
    SkewedChi2Sampler,
)
from hingeline.estimators.sgd_classifier import SGDClassifier
from hingeline.estimators.sgd_cv import SGDClassifierCV, SGDRegressorCV
from hingeline.estimators.sgd_regressor import SGDRegressor
from hingeline.estimators.svc import SVC
from hingeline.estimators.svr import SVR

__all__ = [
    "AdditiveChi2Sampler",
    "LinearSVC",
    "LinearSVR",
    "Nystroem",
    "LocalSVC",
    "LocalSVR",
    "PassiveAggressiveClassifier",
    "PassiveAggressiveRegressor",
    "Perceptron",
    "PolynomialCountSketch",
    "RBFSampler",
    "SGDClassifier",
    "SGDClassifierCV",
    "SGDOneClassSVM",
    "SGDRanker",
    "SGDRegressor",
    "SGDRegressorCV",
    "SkewedChi2Sampler",
    "SVC",
    "SVR",
]
