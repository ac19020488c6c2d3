"""The model of `--nn`: a hidden layer beside the linear term."""

import numpy as np

from hingeline.engine.hidden import USUAL_DROPOUT, Design, HiddenLearner, LayerWeights
from hingeline.files.students.kinds import Arrays, Scorer
from hingeline.files.students.linear import LinearStudent
from hingeline.files.task import Task
from hingeline.io.errors import InputError
from hingeline.io.model_file import from_section, section
from hingeline.io.soundness import check_numbers, require


class HiddenStudent(LinearStudent):
    learner: HiddenLearner

    def __init__(self, task: Task, seed: int):
        design = Design(task.goal.nn or 0, USUAL_DROPOUT * task.goal.dropout, seed)
        self.task, shape = task, (len(task.outputs), 1)
        self.learner = HiddenLearner.fresh(design, task.settings.objective, shape, self.by_column)

    def arrays(self, width: int) -> Arrays:
        layer = self.learner.layer_weights()
        if not all(np.isfinite(part).all() for part in layer):
            raise InputError("The hidden layer overflowed: values or labels are extreme in size.")
        layer = layer._replace(coef=np.ascontiguousarray(layer.coef[:, :width]))
        return super().arrays(width) | section("hidden", layer._asdict())

    @classmethod
    def check(cls, arrays: Arrays, task: Task, width: int) -> None:
        super().check(arrays, task, width)
        n_units = task.goal.nn or 0
        require(arrays["learner.layer.outputs"].shape[1] == n_units, "the layer has another size")
        shapes = (n_units, width), (n_units,), (len(task.outputs), n_units)
        for name, shape in zip(LayerWeights._fields, shapes, strict=True):
            check_numbers(f"hidden.{name}", arrays[f"hidden.{name}"], shape)

    @classmethod
    def scorer(cls, arrays: Arrays, task: Task) -> Scorer:
        linear, layer = super().scorer(arrays, task), LayerWeights(**from_section(arrays, "hidden"))
        return lambda batch: linear(batch) + layer.scores(batch)
