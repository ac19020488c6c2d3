"""`hingeline train --scheduler`: the optimum over files, each of which one worker reads."""

import io
import os
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Client, get_client
from scipy import sparse

from hingeline._core import Batch
from hingeline.dask.file_shards import Findings, Keyed, Parsed, joint_stock
from hingeline.dask.workers import Workers
from hingeline.engine.dual import cluster
from hingeline.engine.problem import Problem
from hingeline.features.slots import Slots
from hingeline.files import exact, narration
from hingeline.files.agreement import Knowledge
from hingeline.files.display import Display
from hingeline.files.feeds import CachedFeed
from hingeline.files.model import FileModel
from hingeline.files.options import Goal, Passes, grouped
from hingeline.files.outputs import Outputs
from hingeline.files.run import Run
from hingeline.files.task import Task, new_labels
from hingeline.files.trainer import Trainer
from hingeline.files.training import finish, fresh_reader
from hingeline.io.atomic import check_outputs
from hingeline.io.cache import Cache
from hingeline.io.errors import InputError
from hingeline.io.formats import restored_reader
from hingeline.io.labels import Labels
from hingeline.io.options import Features, Layout, flag, given
from hingeline.io.sources import Path, Paths, Source, find_sources

_TAKEN = ("passes", "seed", "threads", "exact", "holdout_off")  # of the options in Passes


def train(
    paths: Paths,
    scheduler: str | Client | None = None,
    *,
    save_to: Path | None = None,
    invert_hash: Path | None = None,
    verbose: bool = False,
    **options: Any,
) -> FileModel:
    """Find the optimum of `hingeline.files.train(paths, exact=True)` on a Dask cluster.

    Parameters
    ----------
    paths : path, glob or list of those
        Files that this machine and all workers see under the same paths.
    scheduler : str or distributed.Client, default=None
        The scheduler's address, or a client. By default, the current client.
    save_to, invert_hash, verbose, **options
        As for `hingeline.files.train`. `threads` limits the shards on each worker.

    Returns
    -------
    model : FileModel
    """
    refused = ["-i"] * (options.pop("model", None) is not None)
    layout, features, goal, passes, outputs = grouped(
        options, Layout, Features, Goal, Passes, Outputs
    )
    refused += [flag(name) for name in ("nn", "ksvm", "feature_map") if getattr(goal, name)]
    refused += ["--no-shuffle"] * (not passes.shuffle)
    refused += [flag(name) for name in (*given(passes), *given(outputs)) if name not in _TAKEN]
    if refused:
        raise InputError(f"{refused[0]} is not available with --scheduler.")
    sources, passes = find_sources(paths), replace(passes, exact=True)
    if pipes := [source.name for source in sources if source.is_pipe]:
        raise InputError(f"{pipes[0]} is a pipe, which the workers of --scheduler cannot read.")
    check_outputs([save_to, invert_hash], sources)
    start = _first_look(sources, features, layout, goal)

    with ExitStack() as stack:
        if isinstance(scheduler, str):
            client = stack.enter_context(Client(scheduler, set_as_default=False))
        else:
            client = scheduler or get_client()
        workers = stack.enter_context(Workers(client))
        display = stack.enter_context(closing(Display(verbose)))
        shares = _dealt(sources, workers.threads(), passes.threads)
        display.say(f"Reading {len(sources):,} files, in {len(shares):,} shards.")
        workers.settle(Parsed, [(home, (own, layout, start)) for home, own in shares])
        agreed, findings = _agree(workers, start, sources)
        heights, n_skipped = [f.n_rows for f in findings], sum(f.n_skipped for f in findings)

        reader, labels = restored_reader(agreed.reader, layout), Labels.from_state(agreed.labels)
        feed = CachedFeed(sources, reader, labels, passes)
        feed.cache = Cache(io.BytesIO(), "The workers' caches")  # of which only the size is known
        feed.cache.n_rows, reader.n_skipped = sum(heights), n_skipped
        trainer = Trainer(Run("", ""), feed, goal, passes, display)
        for sentence in narration.plan(goal, passes, 1, feed):
            display.say(sentence)

        workers.advance(Keyed, {k: (agreed, goal) for k, height in enumerate(heights) if height})
        stock = workers.reduce(joint_stock, Keyed.stock)
        keys = np.append(np.int32(0), stock.keys)
        trainer.run.slots, trainer.origins = Slots(keys), stock.origins
        task, settings = exact.settle(trainer, sum(stock.weights), sum(heights))
        workers.advance(Keyed.shard, {k: (k, keys, task) for k, w in enumerate(stock.weights) if w})
        problem = Problem(_one_row(task, labels, len(keys)), task.lanes, np.array([passes.seed]))
        fit = cluster.fit(workers, problem, settings, exact.watcher(display))
        model = exact.model_of(trainer, fit, settings, stock.n_learnt)
        finish(model, trainer, save_to, invert_hash)
    return model


def _first_look(sources: list[Source], features: Features, layout: Layout, goal: Goal) -> Knowledge:
    """What the first rows show: the format, and a table's columns with their kinds and scales."""
    reader, labels = fresh_reader(sources, features, layout, goal), new_labels(goal)
    for source in sources:
        if next(reader.read([source], labels, learn=True), None) is not None:
            return Knowledge(reader.state(), labels.state())
    CachedFeed(sources, reader, labels, Passes()).refuse_unlabelled(0)


def _dealt(
    sources: list[Source], threads: dict[str, int], most: int | None
) -> list[tuple[str, list[str]]]:
    """A worker and its files for each shard. The next file goes to the shard with fewest bytes."""
    turns = range(most or max(threads.values()))
    homes = [home for turn in turns for home, n in threads.items() if turn < n][: len(sources)]
    sizes, shares = np.zeros(len(homes)), [(home, list[str]()) for home in homes]
    for source in sources:
        shares[lightest := int(sizes.argmin())][1].append(os.path.abspath(source.path))
        sizes[lightest] += source.size + 1
    return shares


def _agree(
    workers: Workers, agreed: Knowledge, sources: list[Source]
) -> tuple[Knowledge, list[Findings]]:
    paths = [os.path.abspath(source.path) for source in sources]
    while True:
        findings = workers.ask(Parsed.findings)
        known = [found.knowledge for found in findings]
        agreed = agreed.joined_by(known)
        _take_first_scales(agreed, findings, paths)
        if not any(own.contradicts(agreed) for own in known):
            return agreed, findings
        workers.advance(Parsed.agreeing, dict.fromkeys(range(len(known)), (agreed,)))


def _take_first_scales(agreed: Knowledge, findings: list[Findings], paths: list[str]) -> None:
    """Those of the first file in which each column varies, as on one machine."""
    ranks = {path: rank for rank, path in enumerate(paths)}
    for place, column in enumerate(agreed.reader.get("columns", ())):
        scaled = {
            ranks[found.scaled_in[place]]: own
            for found in findings
            if place in found.scaled_in
            and (own := found.knowledge.reader["columns"][place])["kind"] == column["kind"]
        }
        if scaled:
            column |= {name: scaled[min(scaled)][name] for name in ("centre", "scale")}


def _one_row(task: Task, labels: Labels, width: int) -> Batch:
    # In single precision, so that the centres suit readers of either.
    row = sparse.csr_array((1, width), dtype=np.float32)
    return Batch(row, True).label(task.targets(np.full(1, np.nan), labels), None)
