"""What `train` says of its plan, and of its result."""

from hingeline.files.feeds import Feed
from hingeline.files.model import FileModel
from hingeline.files.options import Goal, Passes
from hingeline.files.task import MOST_INFERRED_CLASSES
from hingeline.files.trainer import Trainer
from hingeline.io.options import given


def plan(goal: Goal, passes: Passes, n_passes: int, feed: Feed) -> list[str]:
    order = feed.shuffling if passes.shuffle else "in file order"
    count = "1 pass" if n_passes == 1 else f"{'Up to ' * passes.holds_out}{n_passes} passes"
    sentences = [] if passes.exact else [f"{count}, {order}."]
    if feed.hold_out:
        sentences.append(f"{feed.hold_out.describe()}, and not learnt in this run.")
    if goal.l1 or goal.l2:
        sentences.append(
            f"The objective is the mean loss + {goal.l1 or 0:g} |w|_1 + {goal.l2 or 0:g} |w|^2 / 2"
            ". --l1 and --l2 set its penalties, and do not mean what they do in Vowpal Wabbit."
        )
    if goal.learning_rate:
        sentences.append(
            f"-l multiplies hingeline's own step by {goal.learning_rate:g}; the default is 1."
        )
    return sentences


def conclusion(model: FileModel, trainer: Trainer) -> list[str]:
    summary, task, position = model.summary, model.task, trainer.run.position
    learnt = summary["rows_learnt"] - position.rows_before
    sentences = [f"Learnt {model.slots.width - 1:,} features from {learnt:,} rows."]
    if task.describe() != trainer.announced:
        sentences.append(f"In the end: {task.describe()}")
    if idle := summary["rows"] - learnt - position.holdout_rows:
        sentences.append(f"{idle:,} rows had no label or no weight.")
    if summary["skipped_lines"]:
        sentences.append(f"Skipped {summary['skipped_lines']:,} bad lines.")
    if "objective" in summary:
        sentences.append(f"Objective {summary['objective']:.7g}, after {summary['passes']} epochs.")
    if "holdout_loss" in summary:
        kept = f", after pass {position.best_pass}, whose model is kept" * (position.passes > 1)
        sentences.append(
            f"Hold-out {summary['measure']} {summary['holdout_loss']:.6g} on "
            f"{summary['holdout_rows']:,} rows{kept}."
        )
    values = model.labels.spellings
    few = 2 < len(values) <= MOST_INFERRED_CLASSES and all(map(float.is_integer, values))
    if task.kind == "regression" and few and not given(task.goal):
        sentences.append(f"If the {len(values)} labels are classes, give --oaa {len(values)}.")
    return sentences
