"""Forecast hourly bike rentals from a streamed table, with crosses and tuning.

HINGELINE_DATA names the folder that holds bike-hour.csv.gz.
"""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from data_files import find

from hingeline import files

path = find(
    "bike-hour.csv.gz",
    "It is hour.csv, gzipped, of Fanaee-T and Gama's Bike Sharing data at the UCI repository.",
)
columns: dict[str, Any] = {
    "target": "cnt",
    "log_target": True,
    "categorical": "season,yr,mnth,hr,holiday,weekday,workingday,weathersit",
    "ignore": "instant,dteday,casual,registered",  # the last two add up to the target
}

with TemporaryDirectory() as folder:
    past, future = Path(folder, "past.csv"), Path(folder, "future.csv")
    header, *hours = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    past.write_bytes(b"".join([header, *hours[:16_000]]))
    future.write_bytes(b"".join([header, *hours[16_000:]]))

    # A forecast is judged on later hours than it has learnt.
    tuning = files.tune(past, **columns, quadratic="::", holdout_after=14_000)
    print(tuning, end="\n\n")
    models = {
        "linear": files.train(past, **columns),
        "all pairs": files.train(past, **columns, quadratic="::"),
        "all pairs, tuned": tuning.model,
    }
    for name, model in models.items():
        figures = model.evaluate(future)
        print(f"{name:17} test RMSE {figures['rmse']:5.1f}, RMSLE {figures['rmsle']:.3f}")
