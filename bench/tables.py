"""One pass over a table, as a whole process, against DuckDB only reading it."""

import gzip
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from bench.datasets import find_file
from bench.measure import Row, best_times

_MOST_TIMES_AS_LONG = 1.5
# Every value is converted, and none is kept or handed to Python.
_READ = (
    "import sys, duckdb; duckdb.execute('SELECT max(COLUMNS(*)) FROM read_csv(?)', sys.argv[1:])"
)


def _process(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def run(quick: bool) -> Iterator[Row]:
    packed = find_file("covtype.data.gz")
    with tempfile.TemporaryDirectory() as folder:
        plain, model = Path(folder, "covtype.data"), Path(folder, "model")
        with gzip.open(packed) as lines:
            plain.write_bytes(b"".join(islice(lines, 100_000 if quick else None)))
        for path in [plain] if quick else [plain, packed]:
            ours, peer = best_times(
                partial(_process, "-m", "hingeline", "train", path, "--target", "55", "-f", model),
                partial(_process, "-c", _READ + ".fetchall()", path),
                rounds=1 if quick else 5,
            )
            note = "ours also shuffles, trains 7 classes and saves"
            yield Row(f"One pass over {path.name}", ours, peer, 1 / _MOST_TIMES_AS_LONG, note)
