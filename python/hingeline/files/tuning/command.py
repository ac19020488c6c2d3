"""`tune`: a race between settings on one cache, and then `train` with the winner."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

from hingeline.files import narration
from hingeline.files.display import Display
from hingeline.files.feeds import CachedFeed, cache_path
from hingeline.files.model import FileModel
from hingeline.files.options import Goal, Passes, grouped
from hingeline.files.run import Run
from hingeline.files.task import Task, new_labels
from hingeline.files.trainer import Trainer
from hingeline.files.training import check_passes, count_passes, finish, fresh_reader, key_of_rows
from hingeline.files.tuning import standings
from hingeline.files.tuning.candidates import Choice, Search, choices_in, take_space, usual_choices
from hingeline.files.tuning.exam import Exam, measure_for, usual_hold_out
from hingeline.files.tuning.race import Candidate, Race, ranking, schedule
from hingeline.io.atomic import check_outputs
from hingeline.io.errors import InputError
from hingeline.io.options import Features, Layout, flag, given
from hingeline.io.sources import Path, Paths, find_sources

_ONLY_TRAIN = ("exact", "checkpoint", "early_terminate", "holdout_off")


@dataclass(frozen=True)
class Tuning:
    """What `hingeline.files.tune` returns. `str` gives the ranking, and why the winner won.

    Attributes
    ----------
    model : FileModel
        The winner, trained on all rows.
    options : dict
        What to give `train` in place of the lists and ranges, for that same model.
    ranking : list of Candidate
        The winner first. Each has its `options`, and by round its `rows` and `losses`.
    measure : str
        The name of what those losses are.
    holdout_rows : int
        The number of rows on which they were measured.
    """

    model: FileModel
    options: Choice
    ranking: list[Candidate]
    measure: str
    holdout_rows: int

    def __str__(self) -> str:
        return "\n".join(
            [
                *standings.table(self.ranking, self.measure),
                "",
                standings.verdict(self.ranking, self.measure, self.holdout_rows),
            ]
        )


def tune(
    paths: Paths, *, save_to: Path | None = None, verbose: bool = False, **options: Any
) -> Tuning:
    """Find the best options for `train` and train with them, as `hingeline tune` does.

    Parameters
    ----------
    paths : path, glob, list of those, or "-" for stdin
        Whatever `train` reads.
    save_to : path, default=None
        Also save the winner (`-f`).
    verbose : bool, default=False
        Print what was decided, and the progress, on stderr.
    **options
        Those of `train`, where some may be a list or a range: `l2=[0, 1e-5, 1e-3]`,
        `learning_rate="0.1:10"`. Without any, the search is hingeline's own. Also `candidates`,
        `measure`, `sample` and `halving`. docs/tuning.md explains them.

    Returns
    -------
    tuning : Tuning
    """
    space = take_space(options)
    first = {name: values[0] for name, values in space.items()}
    layout, features, goal, passes, search = grouped(
        options | first, Layout, Features, Goal, Passes, Search
    )
    for name in set(given(passes)).intersection(_ONLY_TRAIN):
        raise InputError(f"{flag(name)} is an option of train, and not of tune.")
    check_passes(goal, passes)
    choices = choices_in(space, search.candidates, passes.seed) if space else []
    for choice in choices:
        replace(goal, **choice)  # which refuses a bad value before any reading
    sources = find_sources(paths)
    check_outputs([save_to, cache_path(passes, sources)], sources)

    with ExitStack() as stack:
        display = stack.enter_context(closing(Display(verbose)))
        reader = fresh_reader(sources, features, layout, goal)
        feed = CachedFeed(sources, reader, new_labels(goal), passes)
        feed.open(layout, stack, display)
        n_rows = feed.cache.n_rows
        if not choices:
            task = feed.settled_task(goal, None)
            choices = usual_choices(task, n_rows, search.candidates, passes.seed)
        tasks = _tasks(feed, goal, choices)
        n_passes = count_passes(goal, feed)

        feed.hold_out = feed.hold_out or usual_hold_out(n_rows, passes.shuffle)
        exam = Exam(feed, measure_for(search.measure, list(tasks.values())), stack)
        for sentence in feed.reader.describe():
            display.say(sentence)
        display.say(f"{len(tasks)} candidates. {feed.hold_out.describe()}, to judge them.")
        plan = schedule(len(tasks), n_rows - exam.cache.n_rows, n_passes, search.sample)
        Race(feed, exam, tasks, display).run(n_passes, plan, search.halving)
        ranked = ranking(list(tasks))

        display.say(f"Training the winner, {standings.name(ranked[0])}, on all rows.")
        model = _train(feed, layout, tasks[ranked[0]].goal, n_passes, display, save_to)
    best = dict(ranked[0].options)
    if n_passes > 1 and any(source.is_pipe for source in sources):
        best["passes"] = n_passes  # since `train` goes over a pipe once
    return Tuning(model, best, ranked, exam.measure.name, exam.cache.n_rows)


def _tasks(feed: CachedFeed, goal: Goal, choices: list[Choice]) -> dict[Candidate, Task]:
    tasks = [feed.settled_task(replace(goal, **choice), None) for choice in choices]
    if len({task.kind for task in tasks}) > 1:  # the squared loss alone would mean regression
        return _tasks(feed, goal, [choice | {"task": "classification"} for choice in choices])
    return dict(zip(map(Candidate, choices), tasks, strict=True))


def _train(
    feed: CachedFeed,
    layout: Layout,
    goal: Goal,
    n_passes: int,
    display: Display,
    save_to: Path | None,
) -> FileModel:
    passes = replace(feed.passes, holdout_period=None, holdout_after=None)
    feed.hold_out, display.history = None, []
    run = Run(key_of_rows(feed.sources, layout, passes), "")
    trainer = Trainer(run, feed, goal, passes, display)
    for sentence in narration.plan(goal, passes, n_passes, feed):
        display.say(sentence)
    trainer.train(n_passes)
    model = run.result(trainer.reading())
    finish(model, trainer, save_to)
    return model
