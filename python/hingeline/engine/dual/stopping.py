"""When a lane of the dual rule is optimal, and when to hand it to the second-order finish."""

import numpy as np

from hingeline.engine.dual import finish, outliers
from hingeline.engine.dual.solver import DualSolver
from hingeline.engine.settings import Settings

_ROUNDING = 1e-13
_USUAL_PATIENCE = 5
_FEWEST_EPOCHS_TO_LEVEL = 6
_FEWEST_EPOCHS_TO_FINISH = 10
_FEWEST_EPOCHS_TO_EASE = 32  # a lane that has not stopped; and again whenever they have doubled
_USUAL_EPOCHS_OF_FEW_ROWS = 20
_VISITS_OF_OVERHEAD = 2000  # an epoch's Python, in visits to a row


class StoppingTest:
    """Makes each lane inactive once its objective is within tol of the optimum."""

    def __init__(self, solver: DualSolver, settings: Settings, validated: bool):
        self.solver, self.tol = solver, max(settings.tol or 0, _ROUNDING)
        self.floor = solver.shared(solver.geometry.targets.constant_loss[solver.group]) / 1000
        self.values: list[np.ndarray] = []
        self.streak, self.spent = np.zeros((2, len(self.floor)))
        self.needed = 1 if validated else 1 + max(settings.patience - _USUAL_PATIENCE, 0)
        # Early stopping asks for a point on the path, not for its end.
        cost = finish.cost_in_visits(solver) if solver.holds_all_rows and not validated else np.inf
        self.finish_at = np.full(len(self.floor), cost)
        self.checks_outliers = outliers.may_hold(solver)
        self.last_chance = settings.max_epochs // 2
        self.may_finish = (
            cost < np.inf
            and settings.tol is not None
            and settings.max_epochs >= _FEWEST_EPOCHS_TO_FINISH
        )
        # Without a penalty the optimum need not be unique, and the steps find a small one.
        self.skips_epochs = (
            self.may_finish
            and cost < _USUAL_EPOCHS_OF_FEW_ROWS * _VISITS_OF_OVERHEAD
            and bool(settings.objective.l2 or settings.objective.l1)
        )

    def apply(self, value: np.ndarray, excess: np.ndarray) -> np.ndarray:
        """Judge an epoch. Return the objective, which finishing a lane may have lowered."""
        solver, lane = self.solver, self.solver.lane
        self.values.append(value)
        epoch, allowed = len(self.values), self.tol * np.maximum(np.abs(value), self.floor)
        optimal = excess <= allowed
        if solver.geometry.moments is not None:
            # The excess is then partly a guess. A large last gain shows it up; and it is too gloomy
            # if the whole second half of the epochs has changed next to nothing.
            optimal &= epoch > 1 and np.abs(self.values[-2] - value) <= 10 * allowed
            if epoch >= _FEWEST_EPOCHS_TO_LEVEL and (near := excess <= 30 * allowed).any():
                optimal |= near & (np.ptp(self.values[epoch // 2 - 1 :], axis=0) <= allowed)
        if self.checks_outliers:
            slow = epoch >= _FEWEST_EPOCHS_TO_EASE and epoch.bit_count() == 1
            checked = np.flatnonzero((optimal | slow) & (lane.active > 0)).tolist()
            for k in checked:
                optimal[k] &= not outliers.release(solver, k, allowed[k])
            optimal &= solver.shared(~optimal * 1) == 0
        self.streak = (self.streak + 1) * optimal
        lane.active[self.streak >= self.needed] = 0

        # Switching when the steps have cost as much as a finish would is never far from the best.
        self.spent += lane.visits + (solver.n_rows + _VISITS_OF_OVERHEAD)
        if epoch < _FEWEST_EPOCHS_TO_FINISH:
            return value
        due = self.finish_at < (np.inf if epoch >= self.last_chance else self.spent)
        lanes = np.flatnonzero(due & (lane.active > 0) & ~optimal).tolist()
        return self._finish(lanes, value) if lanes else value

    def finish_at_once(self) -> np.ndarray:
        """Before any epoch. Return the objective, which is infinite in lanes that must go on."""
        return self._finish(list(range(len(self.floor))), np.full(len(self.floor), np.inf))

    def _finish(self, lanes: list[int], value: np.ndarray) -> np.ndarray:
        """Stop these lanes at the finish's answers, where an evaluation bears those out."""
        solver, lane = self.solver, self.solver.lane
        state = solver.coef, solver.duals.T, solver.scalars.T
        saved, value = [part[lanes] for part in state], value.copy()
        self.finish_at[lanes] = np.inf
        with np.errstate(all="ignore"):
            solved = finish.finish(solver, lanes, self.floor, min(self.tol, 1e-8))
            after = solver.evaluate()[0] if solved else value
        for position, k in enumerate(lanes):
            slack = max(self.tol * max(abs(after[k]), self.floor[k]), 1e-7 * abs(after[k]))
            gained = k in solved and after[k] - value[k] <= slack
            sound = gained and lane.loss_gap[k] <= slack < np.inf
            if sound and not (self.checks_outliers and outliers.escapes_finish(solver, k, slack)):
                lane.active[k], value[k] = 0, after[k]
                continue
            for part, before in zip(state, saved, strict=True):
                part[k] = before[position]
        return value
