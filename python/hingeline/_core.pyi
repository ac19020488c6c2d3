from typing import Any, Self

import numpy as np

PADDING: int
MOST_ROWS: int
MOST_LANES: int
CPU_PATHS: tuple[str, ...]
FAMILIES: tuple[str, ...]
SIMILARITIES: tuple[str, ...]
RATES: tuple[str, ...]
SCHEDULED_SCALARS: tuple[str, ...]
DUAL_SCALARS: tuple[str, ...]
COLUMN_FIELDS: tuple[str, ...]
INPUT_FIELDS: tuple[str, ...]
STREAM_SCALARS: tuple[str, ...]
STREAM_LANE_SCALARS: tuple[str, ...]

class Unreadable(TypeError): ...
class NotFinite(ArithmeticError): ...

def cpu_path() -> str: ...
def use_cpu_path(name: str) -> None: ...
def same_objects(first: tuple[Any, ...], second: tuple[Any, ...]) -> bool: ...
def permutation(count: int, seed: int, stream: int = 0) -> np.ndarray: ...
def square_sum(values: np.ndarray) -> float: ...

class Batch:
    matrix: Any
    targets: Any
    weights: np.ndarray | None
    pairs: np.ndarray | None
    sparse: bool
    single_precision: bool
    cancelled: bool
    n_rows: int
    n_columns: int
    n_entries: int
    def __init__(self, matrix: Any, sparse: bool) -> None: ...
    def label(self, targets: np.ndarray | None, weights: np.ndarray | None) -> Self: ...
    def offset(self, base: np.ndarray | None) -> Self: ...
    def pair(self, pairs: np.ndarray | None) -> Self: ...
    def part(self, rows: slice) -> Batch: ...
    def repeats_a_column(self) -> bool: ...
    def square_sum(self) -> float: ...

def expand(
    kernel: Any,
    sources: Batch,
    norms: np.ndarray,
    listed: np.ndarray | None,
    batch: Batch,
    rows: np.ndarray | None,
    shift: np.ndarray | None,
    out: np.ndarray,
    coef: np.ndarray | None = None,
    outputs: np.ndarray | None = None,
) -> None: ...
def similarities_of_products(
    kernel: Any, products: np.ndarray, source_norms: np.ndarray, row_norms: np.ndarray
) -> None: ...

class Violators:
    gap: float
    intercept: float
    n_free: int
    def __init__(self, state: np.ndarray, epsilon: float) -> None: ...
    def choose(self, with_free: bool, per_side: int, share: float) -> np.ndarray: ...

def pair_steps(
    gram: np.ndarray,
    state: np.ndarray,
    epsilon: float,
    tolerance: float,
    most_steps: int,
    shrinking: bool,
) -> int: ...
def apply_loss(
    loss: Any, operation: str, y: np.ndarray, f: np.ndarray, q: float, out: np.ndarray
) -> np.ndarray: ...
def scores(
    batch: Batch,
    coef: np.ndarray,
    intercept: np.ndarray,
    stride: int = 0,
    rows: np.ndarray | None = None,
) -> np.ndarray: ...
def feature_major(coef: np.ndarray, n_lanes: int, out: np.ndarray) -> np.ndarray: ...
def barrier_minimum(
    design: Any, terms: np.ndarray, ridge: np.ndarray, cost: np.ndarray, unit: float, tol: float
) -> tuple[np.ndarray, np.ndarray] | None: ...
def winners(scores: np.ndarray) -> np.ndarray: ...

class SmallClasses:
    def __init__(
        self,
        listed: np.ndarray,
        starts: np.ndarray,
        rows: np.ndarray,
        costs: np.ndarray,
        coef: np.ndarray,
        slopes: np.ndarray,
        report: tuple[np.ndarray, np.ndarray, np.ndarray],
        options: Any,
        regression: bool,
        most_steps: int,
        most_polished: int,
    ) -> None: ...
    def solve(self, first: int, last: int, strip: np.ndarray) -> None: ...

class Schedule:
    def __init__(self, settings: Any) -> None: ...
    def run(
        self,
        batch: Batch,
        lanes: np.ndarray,
        state: Any,
        k: int,
        l1_paid: np.ndarray | None,
        held_out: np.ndarray | None,
        n_trained: int,
        seed: int,
        order: np.ndarray,
        costs: np.ndarray,
        judge: bool,
    ) -> None: ...
    def judge(self, scalars: np.ndarray, measure: float) -> None: ...
    def try_pass(
        self,
        batch: Batch,
        lanes: np.ndarray,
        state: Any,
        seeds: np.ndarray | None,
        step: float,
        limit: float,
    ) -> bool: ...

def scheduled_ran_away(scalars: np.ndarray) -> bool: ...
def scheduled_report(
    state: Any, n_columns: int, batch: Batch | None, coef: np.ndarray, intercept: np.ndarray
) -> None: ...
def column_moments(
    batch: Batch, frame: Any, rows: np.ndarray, sums: np.ndarray, pulls: np.ndarray | None = None
) -> None: ...

class Dual:
    def __init__(
        self, batch: Batch, state: Any, objective: Any, frame: Any, members: Any = None
    ) -> None: ...
    def epoch(
        self,
        order: np.ndarray,
        room: np.ndarray,
        seed: int,
        shuffle: bool,
        restart_mean: bool = False,
        centre_on_mean: bool = False,
        resumes: bool = False,
        pauses: bool = False,
        roams: bool = False,
    ) -> None: ...
    def threshold(self) -> None: ...
    def swap_mean(self) -> None: ...
    def evaluate(self) -> None: ...
    def combine(self) -> None: ...

class Adaptive:
    current_share: float
    n_rows: float
    writable: bool
    def __init__(self, state: Any, writable: bool) -> None: ...
    def train(
        self, batch: Batch, lanes: np.ndarray, shuffle: bool, seed: int, may_interrupt: bool
    ) -> None: ...
    def follow(
        self,
        batch: Batch,
        lanes: np.ndarray,
        order: np.ndarray,
        scores: np.ndarray | None,
        bounds: tuple[float, float],
        revisits: bool,
    ) -> None: ...
    def fork(self, model: Adaptive, n_shards: int) -> None: ...
    def merge(self, shards: list[Adaptive]) -> None: ...
    def refresh(self) -> None: ...
    def assign(self, coef: np.ndarray, intercept: np.ndarray) -> None: ...
    def report(
        self, batch: Batch | None, coef: np.ndarray, intercept: np.ndarray
    ) -> np.ndarray: ...

TEXT_PADDING: int

class Parsed:
    heads: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    names: np.ndarray
    labels: bytes
    tags: bytes | None
    fault: tuple[str, bytes] | None
    n_lines: int
    n_skipped: int
    n_qids: int
    lowest: int
    highest: int

class Parser:
    def __init__(
        self,
        vw: bool,
        *,
        skip_bad_lines: bool = False,
        any_magnitude: bool = False,
        single_precision: bool = False,
        bits: int = 18,
        hash_all: bool = False,
        ngram: int = 1,
        ignored: bytes = b"",
        marks: np.ndarray | None = None,
    ) -> None: ...
    def parse(self, buffer: bytes | bytearray, size: int, naming: bool = False) -> Parsed: ...

MOST_FACTORS: int

class Crosser:
    def __init__(
        self,
        terms: np.ndarray,
        n_groups: int,
        *,
        numbering: tuple[np.ndarray, ...] | None = None,
        hashing: tuple[int, int] | None = None,
    ) -> None: ...
    def sizes(self, batch: Batch) -> np.ndarray: ...
    def cross(
        self, batch: Batch, size: int, dense: bool = False, naming: bool = False
    ) -> tuple[Any, ...]: ...

def take_rows(batch: Batch, rows: np.ndarray) -> np.ndarray: ...
def dense_product(batch: Batch, weights: np.ndarray) -> np.ndarray: ...
def sparse_product(batch: Batch, weights: Any) -> np.ndarray: ...
def cosines(z: np.ndarray, offsets: np.ndarray, scale: float) -> np.ndarray: ...
def gaussians(z: np.ndarray, row_terms: np.ndarray, column_terms: np.ndarray) -> np.ndarray: ...
def chi2_waves(
    batch: Batch, heights: np.ndarray, interval: float
) -> tuple[np.ndarray, np.ndarray | None]: ...
def murmur_hash(text: bytes, seed: int = 0) -> int: ...
def sum_repeats(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray) -> int: ...
def write_table(values: np.ndarray, prefixes: list[bytes]) -> bytes: ...
def write_entries(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, base: int
) -> bytes: ...
def assign_slots(
    indices: np.ndarray, near: np.ndarray, far: np.ndarray, keys: np.ndarray, n_slots: int
) -> tuple[int, int]: ...
def find_slots(
    indices: np.ndarray, near: np.ndarray, far: np.ndarray, keys: np.ndarray
) -> None: ...

class Framed:
    text: np.ndarray
    lines: np.ndarray
    ends: np.ndarray
    widths: np.ndarray
    fault: tuple[str, bytes, int] | None
    n_lines: int
    n_skipped: int
    used: int

def frame_records(
    text: bytes | memoryview,
    at_end: bool,
    separator: bytes,
    out_separator: int,
    quote: int,
    *,
    backslash: bool = False,
    wary: bool = False,
    skip_bad_lines: bool = False,
    width: int = 0,
    lines_to_pass: int = 0,
    header: bytes = b"",
    most: int = ...,
) -> Framed: ...
def read_numbers(offsets: np.ndarray, text: np.ndarray, mark: int) -> np.ndarray: ...
def hash_words(
    offsets: np.ndarray, text: bytes, seed: int, bits: int, ngram: int, naming: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def assemble(
    parts: list[tuple[Any, ...]], n_rows: int, single_precision: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
