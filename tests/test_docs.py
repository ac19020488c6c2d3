"""The manual's snippets run, its links lead somewhere, and public names describe themselves."""

import inspect
import re
import shlex
import subprocess
import sys
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hingeline
from hingeline import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = ["hingeline", *(f"hingeline.{name}" for name in ("files", "plot", "onnx", "dask"))]


def blocks_of(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@cache
def table(n_rows):
    """Stands in for the reader's data. It has every column that a page names, 15 in all."""
    random = np.random.default_rng(0)
    names = ["temp", "heat", "wind", "a", "b", "c", "d"]
    frame = pd.DataFrame({name: random.random(n_rows).round(3) for name in names})
    for name, count in ("hour", 24), ("hr", 24), ("weekend", 2), ("workingday", 2):
        frame[name] = random.integers(count, size=n_rows)
    price = (100 * frame["temp"] + 9 * random.random(n_rows)).round()
    return frame.assign(id=range(n_rows), cnt=price, price=price, y=(price > 50) * 1)


def make_file(name):
    """What a snippet reads under this name."""
    frame = table({"big.csv.gz": 120_000, "bike.vw": 17_000}.get(name, 400))
    name = name.replace("*", "1")
    if name.endswith(".vw"):
        lines = (
            f"{2 * r.y - 1} |u t:{r.temp} |a h{r.hr} |p w{r.weekend}\n" for r in frame.itertuples()
        )
        Path(name).write_text("".join(lines))
    elif name.endswith(".parquet"):
        frame.to_parquet(name)
    else:
        frame.to_csv(name, index=False, header=not name.startswith("adult"))


def provide_files(code):
    """All that it names, except those that follow an option, which it writes."""
    pattern = r"(-\S+ )?['\"]?([\w*-]+\.(?:csv|vw|parquet|data|test)(?:\.gz)?)\b"
    for option, name in re.findall(pattern, code):
        if option in ("", "-t ") and not Path(name).exists():
            make_file(name)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda p: p.stem)
def test_the_snippets_run(page, here):
    matplotlib.use("agg")
    frame = table(400)
    X, y = frame.iloc[:, :5].to_numpy(float), frame["y"].to_numpy()
    pipeline = make_pipeline(StandardScaler(), hingeline.SGDClassifier()).fit(X, y)
    names = {"X": X, "X_new": X[:9], "y": y, "frame": frame, "pipeline": pipeline}
    names["users"] = frame["hour"]
    names["model"] = hingeline.SGDClassifier("log_loss").fit(X, y)
    for language, code in blocks_of(page):
        provide_files(code)
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            if line.startswith("hingeline "):
                assert cli.main(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (target := page.parent / (path or page.name)).exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def public_callables():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield name, (item := getattr(module, name))
            for member, method in inspect.getmembers(item if inspect.isclass(item) else None):
                ours = str(getattr(method, "__module__", "")).startswith("hingeline")
                if ours and callable(method) and not member.startswith("_"):
                    yield f"{name}.{member}", method


def test_public_names_describe_their_parameters():
    faults = []
    for name, item in public_callables():
        text = inspect.getdoc(item) or ""
        listed = re.findall(r"\w+", " ".join(re.findall(r"^(\S.*?)(?: :.*)?$", text, re.M)))
        made_by_us = inspect.isclass(item) and (issubclass(item, Exception) or is_dataclass(item))
        parameters = [] if made_by_us else inspect.signature(item).parameters
        if missing := [p for p in parameters if p not in ("self", *listed)] or not text:
            faults.append((name, missing))
    assert not faults


def test_a_loss_is_one_row_of_the_table(here):
    """The row that docs/architecture.md shows, in a process whose table has it."""
    row = re.search(r'^ +("smooth_hinge": .*),$', (ROOT / "docs/architecture.md").read_text(), re.M)
    make_file("a.csv")
    program = f"""
from hingeline.engine import losses
losses.CLASSIFICATION_LOSSES.update(eval({"{" + row[1] + "}"!r}, vars(losses)))

import numpy as np, hingeline
from scipy.optimize import minimize

table = np.loadtxt("a.csv", delimiter=",", skiprows=1)
X, y = table[:, :3], 2 * table[:, -1] - 1

def objective(v):
    short = np.maximum(1 - y * (X @ v[:-1] + v[-1]), 0)
    return np.where(short < 1, short**2 / 2, short - 0.5).mean() + 0.005 * v[:-1] @ v[:-1]

best = minimize(objective, np.zeros(4)).fun
for options in {{}}, {{"learning_rate": "adaptive", "eta0": 0.1, "tol": 1e-5}}:
    model = hingeline.SGDClassifier("smooth_hinge", alpha=0.01, random_state=0, **options)
    assert objective(np.append(model.fit(X, y).coef_, model.intercept_)) < 1.005 * best
streamed = hingeline.files.train("a.csv", target="y", loss_function="smooth_hinge")
assert streamed.evaluate("a.csv")["accuracy"] > 0.95
"""
    subprocess.run([sys.executable, "-c", program], check=True)
