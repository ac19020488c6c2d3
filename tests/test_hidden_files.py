"""`--nn` and `--dropout`."""

import numpy as np
import pytest
from file_helpers import command, write_rows
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import hingeline
from hingeline.files import train
from hingeline.io import model_file
from hingeline.io.errors import InputError

Z = np.random.default_rng(0).uniform(-1, 1, (3000, 3)).round(4)
X = csr_array(Z * [1, 1e4, 1e-2] + [2000, 0, 0])
XOR = (Z[:, 0] * Z[:, 1] > 0) * 1


@pytest.mark.parametrize("flags", ["--nn 8", "--nn 24 --dropout"])
def test_the_command_learns_xor_and_predicts_from_its_file(here, capfd, flags):
    write_rows(here / "rows.svm", X, XOR)
    assert command(capfd, f"train rows.svm {flags} --passes 10 -f model")[0] == 0
    status, out, _ = command(capfd, "predict rows.svm -i model")
    assert status == 0 and np.mean(np.array(out.split(), float) == XOR) > 0.9
    assert command(capfd, "inspect model")[0] == 0
    dropout = hingeline.load("model").arrays["learner.layer.dropout"]
    assert dropout == 0.5 * ("dropout" in flags)


def test_going_on_from_a_file_is_as_one_run(here):
    y = (1e3 * Z[:, 0] ** 2).round(2)
    parts = [write_rows(here / f"{i}.vw", X[i:][:1500], y[i:][:1500]) for i in (0, 1500)]
    whole = train(parts, nn=5, dropout=True, shuffle=False)
    train(parts[0], nn=5, dropout=True, shuffle=False, save_to="half")
    continued = train(parts[1], model=hingeline.load("half"), shuffle=False)
    assert_array_equal(continued.predict(parts), whole.predict(parts))


def test_classes_and_features_may_come_late(here, small_buffers):
    y, late = XOR + 1, np.zeros((len(Z), 100))
    y[1000:] += 2 * (Z[1000:, 2] > 0.5)
    late[np.arange(1000, 3000), np.arange(2000) % 100] = 1
    path = write_rows(here / "rows.vw", csr_array(np.hstack([X.toarray(), late])), y)
    options = {"oaa": 4, "shuffle": False}
    layered, linear = (train(path, nn=n, **options).evaluate(path) for n in (16, None))
    assert layered["accuracy"] > linear["accuracy"] + 0.2


@pytest.mark.parametrize("name", ["hidden.coef", "hidden.outputs", "learner.layer.weights"])
def test_an_unsound_layer_is_refused(here, name):
    train(write_rows(here / "rows.vw", X[:50], XOR[:50]), nn=3, save_to="model")
    content, arrays = model_file.read("model")
    model_file.write("model", content, arrays | {name: arrays[name][:, 1:].copy()})
    with pytest.raises(InputError, match=name.removeprefix("learner.")):
        hingeline.load("model")
