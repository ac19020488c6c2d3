"""Detect network attacks in KDD Cup 99, having seen only normal traffic. Needs pandas."""

import time

import numpy as np
import pandas as pd
from data_files import find
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from hingeline import Nystroem, SGDOneClassSVM

ORIGIN = "The UCI Machine Learning Repository publishes Stolfo and others' KDD Cup 1999 data."

# Floods repeat one record many thousand times, and would make any detector look good.
table = pd.read_csv(find("kddcup.data_10_percent.gz", ORIGIN), header=None).drop_duplicates()
is_attack = (table.pop(41) != "normal.").to_numpy()
X = np.log1p(pd.get_dummies(table).to_numpy(float))  # counts of bytes span nine decades
X_train, X_test = train_test_split(X[~is_attack], random_state=0)
X_test, attacks = (
    np.r_[X_test, X[is_attack]],
    np.repeat([False, True], [len(X_test), sum(is_attack)]),
)
print(f"{len(X_train):,} normal connections to learn; {len(X_test):,} to test")

print("model        ROC AUC  attacks found  false alarms  seconds to fit")
for name, feature_map in (("linear", None), ("RBF kernel", Nystroem(gamma=0.3, n_components=200))):
    detector = SGDOneClassSVM(nu=0.02, feature_map=feature_map, random_state=0)
    start = time.perf_counter()
    model = make_pipeline(MinMaxScaler(), detector).fit(X_train)
    seconds = time.perf_counter() - start
    strangeness = -model.decision_function(X_test)
    auc, flagged = roc_auc_score(attacks, strangeness), strangeness > 0
    found, false = flagged[attacks].mean(), flagged[~attacks].mean()
    print(f"{name:11}  {auc:7.3f}  {found:13.1%}  {false:12.1%}  {seconds:14.1f}")
