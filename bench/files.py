"""The command line against Vowpal Wabbit: whole processes, on all cores, with files in memory."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.file_data import text_file
from bench.measure import Row
from bench.processes import best_runs, hingeline
from hingeline import load


def vw(data: Path, *arguments: object) -> list[object]:
    return ["-m", "vowpalwabbit", "-d", data, *arguments]


def one_pass(title: str, data: Path, loss: str, folder: Path) -> Iterator[Row]:
    options = "--loss_function", loss, "-f"
    ours, shuffled, peer = best_runs(
        hingeline("train", data, "--no-shuffle", *options, folder / "ours"),
        hingeline("train", data, *options, folder / "shuffled"),
        vw(data, *options, folder / "theirs"),
    )
    theirs = float(re.findall(r"average loss = (\S+)", peer.output)[0])
    mine = load(folder / "ours").summary["progressive_loss"]
    note = f"progressive loss {mine:.4f} against {theirs:.4f}"
    yield Row(f"{title}, {loss}, in order", ours.seconds, peer.seconds, 4, note, mine <= theirs)
    yield Row(f"{title}, {loss}, shuffled", shuffled.seconds, peer.seconds, 2)


def run(quick: bool) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for style, losses in ("numbers", ["logistic", "squared"]), ("words", ["logistic"]):
            data = text_file(f"{style}.vw", 0.05 if quick else 1)
            for loss in losses:
                yield from one_pass(style, data, loss, folder)
            ours, peer = best_runs(
                hingeline("train", "-t", data, "-i", folder / "ours", "-p", folder / "p"),
                vw(data, "-t", "-i", folder / "theirs", "-p", folder / "p"),
            )
            yield Row(f"{style}, predictions to a file", ours.seconds, peer.seconds, 4)

            options = "--loss_function", loss, "--holdout_off", "-k", "--cache_file"
            commands = (
                hingeline("train", data, *options, folder / "c"),
                vw(data, *options, folder / "d"),
            )
            best_runs(*commands, rounds=1)
            again = (
                [*(word for word in words if word != "-k"), "--passes", 5] for words in commands
            )
            ours, peer = best_runs(*again, rounds=2)
            yield Row(f"{style}, 5 cached passes", ours.seconds, peer.seconds, 6)

        with open(text_file("numbers.vw", 0.05), "rb") as lines:
            (folder / "small.vw").write_bytes(b"".join(islice(lines, 100)))
        small = hingeline("train", folder / "small.vw", "-f", folder / "ours")
        ours, peer = best_runs(small, ["-c", "import numpy"], rounds=10)
        yield Row("100 lines, against `import numpy`", ours.seconds, peer.seconds, 1 / 3)
