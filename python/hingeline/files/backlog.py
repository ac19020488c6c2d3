"""Holds the scores of shuffled rows, until they can be written in the order of the input."""

import marshal
from contextlib import ExitStack

import numpy as np

from hingeline.files.outputs import Writer
from hingeline.files.task import Task
from hingeline.io.cache import scratch_file
from hingeline.io.rows import Rows, most_rows


class Backlog:
    def __init__(self, writer: Writer, stack: ExitStack):
        self.writer, self.n_rows, self.n_written = writer, 0, 0
        self.tags, self.scores = (stack.enter_context(scratch_file()) for _ in range(2))

    def note(self, rows: Rows) -> None:
        """The next rows of the input, which are numbered from 0."""
        marshal.dump((len(rows), rows.tags), self.tags)
        self.n_rows += len(rows)

    def put(self, numbers: np.ndarray, scores: np.ndarray) -> None:
        order = np.argsort(numbers)
        numbers, scores = numbers[order] - self.n_written, scores[order]
        starts = np.flatnonzero(np.diff(numbers, prepend=-2) > 1).tolist()
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            self.scores.seek(int(numbers[start]) * scores[0].nbytes)
            self.scores.write(scores[start:end].tobytes())

    def drain(self, task: Task) -> None:
        """Rows that were never scored get 0."""
        n_lanes = len(task.outputs)
        self.tags.seek(0)
        self.scores.seek(0)
        while self.n_rows:
            count, tags = marshal.load(self.tags)
            lines, height = tags and tags.splitlines(keepends=True), most_rows(n_lanes)
            for start in range(0, count, height):
                size = 8 * n_lanes * min(height, count - start)
                scores = np.frombuffer(self.scores.read(size).ljust(size, b"\0"))
                tags = lines and b"".join(lines[start : start + height])
                self.writer.write(task, scores.reshape(-1, n_lanes), tags)
            self.n_rows, self.n_written = self.n_rows - count, self.n_written + count
        for file in self.tags, self.scores:
            file.seek(0)
            file.truncate()
