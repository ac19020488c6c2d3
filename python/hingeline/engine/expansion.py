from collections.abc import Callable

FeatureMap = Callable
