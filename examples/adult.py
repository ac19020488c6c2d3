"""Predict income on the Adult census: by a textbook recipe for SGD, and then with the defaults.

python examples/adult.py [PICTURE.png]. Needs pandas and hingeline[plot].
"""

import sys

import numpy as np
import pandas as pd
from data_files import find
from matplotlib.figure import Figure
from sklearn.preprocessing import StandardScaler

from hingeline import SGDClassifier
from hingeline.plot import TrainingCurveDisplay

ORIGIN = "The UCI Machine Learning Repository publishes Becker and Kohavi's Adult data; gzip it."
CONTINUOUS = [0, 2, 4, 10, 11, 12]
ALPHAS = [1e-3, 1e-2, 1e-1, 1.0]
N_EPOCHS, EPOCH_SIZE = 100, 500
RATES = 1 / (0.01 * np.arange(1, N_EPOCHS + 1) + 50)


def read(name: str, junk_lines: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.read_csv(find(name, ORIGIN), header=None, skipinitialspace=True, skiprows=junk_lines)
    return table, table.pop(14).str.startswith(">50K").to_numpy()


table, rich = read("adult.data.gz")
test_table, test_rich = read("adult.test.gz", junk_lines=1)

# The recipe: both files' continuous columns, standardised and split 80/10/10.
X, y = np.r_[table[CONTINUOUS], test_table[CONTINUOUS]], np.r_[rich, test_rich]
shuffled = np.random.default_rng(0).permutation(len(y))
train, validation, test = np.split(shuffled, [len(y) * 8 // 10, len(y) * 9 // 10])
held_out, train = train[:50], train[50:]
X = StandardScaler().fit(X[train]).transform(X)

figure = Figure(figsize=(11, 4), layout="constrained")
panels = {"50 held-out rows": held_out, "validation set": validation}
for ax, (title, rows) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
    curves = TrainingCurveDisplay.from_estimator(
        SGDClassifier("hinge", learning_rate=RATES, random_state=0),
        X[train],
        y[train],
        param_grid={"alpha": ALPHAS},
        X_val=X[rows],
        y_val=y[rows],
        scoring="accuracy",
        n_epochs=N_EPOCHS,
        epoch_size=EPOCH_SIZE,
        every=30,
        random_state=0,
        ax=ax,
        line_kw={"linewidth": 0.6},
    )
    ax.set(title=title, ylabel="accuracy", ylim=(0.72, 0.92))
figure.savefig(picture := sys.argv[1] if len(sys.argv) > 1 else "adult.png")
# The curves are noisy, so judge each by its last hundred points.
best = ALPHAS[np.array([*curves.scores.values()])[:, -100:].mean(axis=1).argmax()]
print(f"Best alpha on the validation set: {best:g}. The curves are in {picture}.")

accuracies = []
for seed in range(5):
    model = SGDClassifier("hinge", alpha=best, learning_rate=RATES, random_state=seed)
    random = np.random.default_rng(seed)
    for _ in range(N_EPOCHS):  # each call takes the next rate
        rows = random.choice(train, EPOCH_SIZE, replace=False)
        model.partial_fit(X[rows], y[rows], classes=[False, True])
    accuracies.append(model.score(X[test], y[test]))
mean, spread = np.mean(accuracies), np.std(accuracies)
print(f"Test accuracy over five runs: {mean:.3f} +- {spread:.3f} (published: 0.814)")

# The defaults find each loss's optimum, and need neither a scaler nor a step size.
print("Trained on adult.data with the defaults, and tested on adult.test:")
for loss in "hinge", "squared_hinge":
    model = SGDClassifier(loss, random_state=0).fit(table[CONTINUOUS], rich)
    print(f"  {model.score(test_table[CONTINUOUS], test_rich):.3f}  continuous columns, {loss}")
wide = pd.get_dummies(table).rename(columns=str)
test_wide = pd.get_dummies(test_table).rename(columns=str)
model = SGDClassifier(random_state=0).fit(wide, rich)
accuracy = model.score(test_wide.reindex(columns=wide.columns, fill_value=False), test_rich)
print(f"  {accuracy:.3f}  all columns, hinge")
