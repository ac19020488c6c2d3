"""Time hingeline against its peers, one thread each: `python -m bench [suite ...] [--quick]`."""

import argparse
import importlib
import sys
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

from bench import report
from bench.datasets import CACHE, MissingData

SUITES = {
    "scheduled": "fit with a named schedule, against scikit-learn",
    "calls": "Small calls, streams and prediction, against scikit-learn",
    "defaults": "Default fit, against scikit-learn's default fit",
    "race": "Time to within 0.1% of the optimum, against the fastest peer",
    "selection": "SGDClassifierCV, against GridSearchCV over scikit-learn's SGDClassifier",
    "files": "The command line, against Vowpal Wabbit",
    "feature_maps": "Kernel approximations, and fit through them, against scikit-learn",
    "crosses": "Feature crosses, against scikit-learn and Vowpal Wabbit",
    "kernel_machines": "SVC, SVR and LocalSVC, against scikit-learn and scikit-learn-intelex",
    "hidden_layer": "A hidden layer, against Vowpal Wabbit's --nn and scikit-learn's MLP",
    "threads": "Two threads, against one and against Snap ML on two",
    "svmlight": "Loading and writing svmlight files, against scikit-learn",
    "tables": "One pass over a table, against DuckDB only reading it",
    "wide": "A covering sample of every call, size and layout, against its peer",
    "cluster": "Four Dask workers, against dask-ml's Incremental over scikit-learn",
    "tune": "tune with 16 candidates, against one train",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--quick", action="store_true", help="small jobs; by default, no files")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    out = Path(CACHE, "results")
    out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # the peers warn of loose tolerances
    for name in options.suites or list(SUITES)[: 2 if options.quick else None]:
        suite = importlib.import_module(f"bench.{name}")
        print(f"\n{SUITES[name]}\n\n{report.HEADER}")
        rows = []
        try:
            with threadpool_limits(1):
                for row in suite.run(options.quick):
                    rows.append(row)
                    print(report.table_line(row), flush=True)
        except MissingData as error:
            sys.exit(str(error))
        if hasattr(suite, "summary"):
            print(f"\n{suite.summary(rows)}")
        report.draw(rows, SUITES[name], out / f"{name}.png")
    print(f"\nCharts are in {out}")


if __name__ == "__main__":
    main()
