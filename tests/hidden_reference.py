"""The hidden layer, one dense row at a time, on top of the reference of the linear term."""

import numpy as np
from adaptive_reference import Stream

from hingeline.engine.hidden import Layer

FIRST_SIZE, INPUT_STEP, OUTPUT_STEP, INPUT_RIDGE = Layer.sizes


def scramble(z):
    z %= 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def uniform(seed, purpose, count):
    state = scramble(scramble(seed) + purpose)
    bits = [scramble(state + (u + 1) * 0x9E3779B97F4A7C15) for u in range(count)]
    return np.array([(b >> 11) / 2**53 for b in bits])


class LayeredStream(Stream):
    """Input 0 is the constant."""

    def __init__(self, model, n_columns, n_lanes, seed):
        super().__init__(model, n_columns, n_lanes)
        self.seed, self.n_units = seed, model.hidden_units
        self.W, self.mean_W = np.zeros((2, n_columns + 1, self.n_units))
        self.v, self.mean_v, self.v_squares = np.zeros((3, n_lanes, self.n_units))
        self.squares, self.drawn = np.zeros(n_columns + 1), np.zeros(n_columns + 1, bool)
        self.last_inverse = np.zeros(n_columns)  # of the scales at the last step
        self.decayed, self.progressive = np.zeros(n_columns + 1), []

    def inverse_scale(self):
        return np.divide(1, self.scale, np.zeros(len(self.scale)), where=self.scale > 0)

    def refresh(self):
        centre = self.centre
        super().refresh()
        for W in (self.W, self.mean_W):
            W[1:] *= np.minimum(self.scale * self.last_inverse, 2)[:, None]
            W[0] += (self.centre - centre) * self.inverse_scale() @ W[1:]

    def beside(self, x):
        """The layer's scores."""
        self.last_inverse = self.inverse_scale()
        self.u = np.append(self.model.fit_intercept, x * self.last_inverse)
        variance = np.append(1, self.s @ self.present / self.total / self.entries())
        for j in np.flatnonzero((self.u != 0) & ~self.drawn).tolist():
            draws = 2 * uniform(self.seed, -j, self.n_units) - 1
            self.W[j] = self.mean_W[j] = FIRST_SIZE * np.sqrt(variance[j]) * draws
            self.drawn[j], self.decayed[j] = True, self.total
        h, dropout = np.tanh(self.u @ self.W), self.model.dropout
        self.progressive.append(self.w() @ x + self.b + self.v @ h)
        kept = (uniform(self.seed, len(self.X), self.n_units) >= dropout) / (1 - dropout)
        self.h, self.slope = h * kept, (1 - h**2) * kept
        return self.v @ self.h

    def stiffen_beside(self, s, pull):
        """The layer's part of q."""
        power = self.real * (1 + ("squared" in self.loss))
        self.say = np.where(self.spread > 0, self.spread, 1) ** -power
        d, u = s * pull * self.say @ self.v * self.slope, np.clip(self.u, -10, 10)
        self.squares += u**2 * (d @ d)
        eta = INPUT_STEP * np.sqrt(self.n_units / self.entries())
        rate = eta / np.sqrt(self.squares + 1e-300) * (steps := (u != 0) & (d @ d > 0))
        self.strides = rate * u
        self.decay = 1 + rate * INPUT_RIDGE * self.l2 * (self.total - self.decayed)
        self.decay[0], self.decayed[steps] = 1, self.total
        self.v_squares += np.outer(s * pull, self.h) ** 2
        roots = np.sqrt(self.n_units * np.where(self.v_squares > 0, self.v_squares, np.inf))
        self.softness = OUTPUT_STEP * self.spread[:, None] / roots
        by_inputs = (self.strides @ u) * self.say * (self.v**2 @ self.slope**2)
        return s * (self.softness @ self.h**2 + by_inputs)

    def shortened(self, a, pull, y, q):
        """Short steps of the logistic losses take the loss as quadratic."""
        short = q * abs(pull) < 0.25
        if self.loss == "log_loss":
            return np.where(short, pull / (1 + q * abs(pull) * (1 - abs(pull))), a)
        if self.loss == "multinomial" and short.all():
            p = (y > 0) - pull
            return np.linalg.solve(np.eye(len(p)) + (np.diag(p) - np.outer(p, p)) * q, pull)
        return a

    def push_beside(self, s, a):
        self.W += np.outer(self.strides, s * a * self.say @ self.v * self.slope)
        self.W /= self.decay[:, None]
        v = self.v + self.softness * np.outer(s * a, self.h)
        v = np.sign(v) * np.maximum(abs(v) - s * self.l1 * self.softness, 0)
        self.v = v / (1 + s * self.l2 * self.softness)

    def layer_mean(self):
        pairs = (self.W, self.mean_W), (self.v, self.mean_v)
        return [mean + self.share() * (now - mean) for now, mean in pairs]

    def snapshot(self):
        self.mean_W, self.mean_v = self.layer_mean()
        super().snapshot()

    def layer(self):
        """As the public attributes have it."""
        W, v = self.layer_mean()
        coef = W[1:].T * self.inverse_scale()
        return coef, W[0] - coef @ self.centre, v * (self.v != 0)
