"""Adaptive SGD, one dense row at a time. Statistics come from the rows so far, not running sums."""

import numpy as np
from reference import plain_loss
from scipy.optimize import brentq
from scipy.special import softmax, wrightomega

SIGNED = ("hinge", "squared_hinge", "modified_huber", "log_loss", "multinomial", "perceptron")


def multinomial_step(label, f, q):
    """The a = onehot - softmax(f + q a), found through the softmax's normaliser."""
    height = f + q * label

    def shares(level):
        return wrightomega(height - level + np.log(q)) / q

    bracket = (height - q).max() - 1, height.max() + len(f)
    return label - shares(brentq(lambda level: shares(level).sum() - 1, *bracket))


class Stream:
    """Y has a column for each lane: real, or +-1."""

    def __init__(self, model, n_columns, n_lanes):
        self.model, self.cost = model, getattr(model, "nu", 0)
        self.loss = getattr(model, "loss", "perceptron")
        self.real = self.loss not in (*SIGNED, "poisson")
        penalty = getattr(model, "penalty", "l2")
        alpha = (self.cost or model.alpha) * (penalty is not None)
        self.l1 = alpha * {"l1": 1, "elasticnet": getattr(model, "l1_ratio", 0)}.get(penalty, 0)
        self.l2, self.floor = alpha - self.l1, 0 if getattr(model, "positive", 0) else -np.inf
        self.centre, self.scale = np.zeros((2, n_columns))
        self.z, self.root, self.mean_w = np.zeros((3, n_lanes, n_columns))
        self.b, self.b_root, self.mean_b, self.eta, self.spread = np.zeros((5, n_lanes))
        self.next_refresh = self.next_snapshot = self.last_snapshot = 0

    def sigma(self):
        return self.scale * self.root / np.where(self.eta > 0, self.eta, np.inf)[:, None]

    def denominator(self):
        return self.l2 * self.total + self.sigma() + 1e-300

    def w(self):
        soft = np.sign(self.z) * np.maximum(abs(self.z) - self.l1 * self.total, 0)
        return np.where(self.root > 0, np.maximum(soft / self.denominator(), self.floor), 0)

    def hold(self, w, columns):
        """Set z so that these columns have the weights w."""
        z = w * self.denominator() + np.sign(w) * self.l1 * self.total
        self.z = np.where(columns & (w != 0), z, np.where(columns & (self.w() != 0), 0, self.z))

    def tame(self, x):
        """Centred values, as far as they count towards scales and roots."""
        if self.loss in ("squared_error", "squared_epsilon_insensitive", "poisson"):
            return x
        known = (self.scale > 0) & (self.s @ self.present > 15.5 * self.s.mean())
        return np.where(known, np.clip(x, -10 * self.scale, 10 * self.scale), x)

    def sums(self):
        """Each column's sum of squares, and the weight of the rows that count towards its scale."""
        count = np.where(self.centre != 0, self.total, self.s @ self.present)
        return self.s @ (self.X - self.centre) ** 2, np.maximum(count, 1e-300)

    def score_spread(self):
        if self.cost:
            squares = self.sums()[0] / self.total
            mean = self.s @ self.X / self.total
            return np.sqrt([(mean**2 + squares) @ squares])
        if not self.real:
            return np.ones(len(self.b))
        mean = self.s @ self.Y / self.total * self.model.fit_intercept
        return np.sqrt(self.s @ (self.Y - mean) ** 2 / self.total)

    def entries(self):
        return 1 + self.s @ self.present.sum(axis=1) / self.total

    def refresh(self):
        w, common = self.w(), self.s @ self.present > self.total / 2
        centre = self.s @ self.X / self.total * common * self.model.fit_intercept
        shift, self.centre = centre - self.centre, centre
        self.b += w @ shift
        self.mean_b += self.mean_w @ shift
        changed = (shift != 0) | (self.scale == 0)
        scale = np.where(changed, np.sqrt(np.divide(*self.sums())), self.scale)
        self.root *= np.divide(scale, self.scale, np.ones(len(scale)), where=scale < self.scale)
        self.scale = scale
        self.hold(w, changed)
        sigma, self.spread = self.sigma(), self.score_spread()
        self.eta = 1.5 * self.spread / np.sqrt(self.entries())
        self.z += (self.sigma() - sigma) * w
        self.next_refresh = 2 * len(self.X)

    def rescale(self, x, s):
        squares, count = self.sums()
        now, older, tolerance = squares / count, count - s, 1.12**2
        stale = (x != 0) & ((now > tolerance * self.scale**2) | (tolerance * now < self.scale**2))
        before = np.divide(
            np.maximum(squares - s * self.tame(x) ** 2, 0), older, now.copy(), where=older > 0
        )
        shrink = np.divide(before, now, np.ones(len(x)), where=now > tolerance * before)
        # Only the part of the denominator that is sigma grows with the scale.
        shrink, ridge = np.sqrt(np.where(stale, shrink, 1)), self.l2 * self.total
        factor = shrink * self.denominator() / (shrink * ridge + self.sigma() + 1e-300)
        factor = np.where((shrink < 1) & (self.root > 0), factor, 1)
        w, self.mean_w = self.w() * factor, self.mean_w * factor
        self.scale = np.where(stale, np.sqrt(now), self.scale)
        self.hold(w, stale)

    def pull(self, y, f):
        options = (getattr(self.model, name, 0) for name in ("epsilon", "quantile"))
        return -plain_loss(self.loss, y, f, *options)[1]

    def steady_pull(self, y, f):
        """None from a score that is within rounding of costing nothing."""
        return min((self.pull(y, f * (1 + e)) for e in (-1e-13, 0, 1e-13)), key=abs)

    def pull_after_step(self, y, f, q):
        limit = self.pull(y, f)
        if self.loss == "poisson":
            return y - wrightomega(f + q * y + np.log(q)) / q
        return limit and brentq(lambda a: a - self.pull(y, f + q * a), 0, limit, xtol=1e-15)

    def beside(self, x):
        """What a hidden layer adds to the scores, and below to q and to the step."""
        return 0

    def stiffen_beside(self, s, pull):
        return 0

    def shortened(self, a, pull, y, q):
        return a

    def push_beside(self, s, a):
        pass

    def step(self, x, y, s):
        w, sigma, first = self.w(), self.sigma(), self.root == 0
        f, coupled = w @ x + self.b + self.beside(x), self.loss == "multinomial"
        pull = (y > 0) - softmax(f) if coupled else np.array([*map(self.steady_pull, y, f)], float)
        pull *= self.eta > 0
        self.root = np.hypot(self.root, s * np.outer(pull, self.tame(x)))
        self.z += np.where(first, 0, (self.sigma() - sigma) * w)
        self.b_root = np.hypot(self.b_root, s * (pull - self.cost) * (self.eta > 0))
        rate = s * self.eta / np.maximum(self.b_root, 1e-300) * self.model.fit_intercept
        rate *= self.b_root > 0
        q = s * np.sum(x**2 / self.denominator(), axis=1, where=self.root > 0) + rate + 1e-200
        q += self.stiffen_beside(s, pull)
        if coupled:
            a = multinomial_step(y > 0, f, q)
        else:
            a = (pull != 0) * [*map(self.pull_after_step, y, f - self.cost * rate, q)]
        a = self.shortened(a, pull, y, q)
        self.z += s * (np.outer(a, x) + self.cost * self.centre) * (self.root > 0)
        self.b += rate * (a - self.cost)
        self.push_beside(s, a)

    def share(self):
        now, then, skipped = len(self.X), self.last_snapshot, self.model.average - 1
        if self.model.average:
            return 1 if then <= skipped else (now - then) / (now - skipped)
        return 1 - (then / now) ** 2

    def snapshot(self):
        self.mean_w, self.mean_b = self.mean()

    def mean(self):
        """Of the snapshots and the present weights."""
        share = self.share()
        return (
            self.mean_w + share * (self.w() - self.mean_w),
            self.mean_b + share * (self.b - self.mean_b),
        )

    def run(self, X, Y, weights):
        """The reported weights and intercepts."""
        X, Y, weights = X[weights > 0], Y[weights > 0], weights[weights > 0]
        seen = X.copy()  # the values that the columns' sums are taken from
        tamed = Y.astype(float)  # the targets that the spread is taken from
        if self.model.fit_intercept and self.loss not in SIGNED:
            self.b += Y[0] if self.real else np.log(Y[0] + 0.5)
        for n in range(1, len(X) + 1):
            if self.real and "squared" not in self.loss and n > 1:
                mean, limit = (
                    self.s @ self.Y / self.total,
                    np.where(self.spread, 8 * self.spread, np.inf),
                )
                tamed[n - 1] = np.clip(Y[n - 1], mean - limit, mean + limit)
            self.X, self.Y, self.s, self.total = seen[:n], tamed[:n], weights[:n], weights[:n].sum()
            self.present, off = X[:n] != 0, X[n - 1] - self.centre
            seen[n - 1] += self.tame(off) - off
            outgrown = self.real and (self.score_spread() > 2 * self.spread).any()
            if outgrown or n >= self.next_refresh:
                self.rescale(off, weights[n - 1])
                self.refresh()
            x = X[n - 1] - self.centre
            self.rescale(x, weights[n - 1])
            self.step(x, Y[n - 1], weights[n - 1])
            if n >= self.next_snapshot:
                self.snapshot()
                self.last_snapshot = n
                self.next_snapshot = n + max(n / 256, 4 * X.shape[1] / self.entries())
        w, b = self.mean()
        w *= self.w() != 0
        return w, b - w @ self.centre
