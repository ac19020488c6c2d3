"""scikit-learn classes: parameters, validation and fitted attributes around the engine."""

from hingeline.estimators.linear_svm import LinearSVC, LinearSVR
from hingeline.estimators.local_svm import LocalSVC, LocalSVR
from hingeline.estimators.one_class import SGDOneClassSVM
from hingeline.estimators.passive_aggressive import (
    PassiveAggressiveClassifier,
    PassiveAggressiveRegressor,
)
from hingeline.estimators.perceptron import Perceptron
from hingeline.estimators.ranker import SGDRanker
from hingeline.estimators.sgd_classifier import SGDClassifier
from hingeline.estimators.sgd_regressor import SGDRegressor
from hingeline.estimators.svc import SVC
from hingeline.estimators.svr import SVR

__all__ = [
    "LinearSVC",
    "LinearSVR",
    "LocalSVC",
    "LocalSVR",
    "PassiveAggressiveClassifier",
    "PassiveAggressiveRegressor",
    "Perceptron",
    "SGDClassifier",
    "SGDOneClassSVM",
    "SGDRanker",
    "SGDRegressor",
    "SVC",
    "SVR",
]
