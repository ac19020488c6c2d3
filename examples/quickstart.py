"""Train on raw data that ships with scikit-learn, and compare with its SGDClassifier."""

import time

from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.model_selection import train_test_split

import hingeline

DATA = {
    "breast cancer, unscaled": load_breast_cancer(return_X_y=True),
    "100,000 rows, 5 classes": make_classification(
        100_000, 50, n_informative=20, n_classes=5, n_clusters_per_class=1, random_state=0
    ),
}

for title, (X, y) in DATA.items():
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    print(title)
    for name, library in (("hingeline", hingeline), ("scikit-learn", linear_model)):
        model = library.SGDClassifier(random_state=0)
        start = time.perf_counter()
        model.fit(X_train, y_train)
        seconds = time.perf_counter() - start
        print(f"  {name:12}  accuracy {model.score(X_test, y_test):.3f}  fit {seconds:.3f} s")
