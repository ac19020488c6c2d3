"""What `tune` says of its candidates."""

from hingeline.files.tuning.race import Candidate, lucky_lead
from hingeline.io.options import spelt


def name(candidate: Candidate) -> str:
    return " ".join(spelt(candidate.options)) or "the defaults"


def _gap(candidate: Candidate) -> str:
    return " +- ".join(f"{float(f'{x:.2g}'):g}" for x in (candidate.behind, candidate.error))


def table(ranking: list[Candidate], measure: str) -> list[str]:
    """Each line is of the candidate's last round."""
    lines = [("rank", "rows", measure, "behind the best", "options")]
    for rank, entry in enumerate(ranking, 1):
        gap = _gap(entry) if entry.behind or entry.error else "-"
        lines.append(
            (str(rank), f"{entry.rows[-1]:,}", f"{entry.losses[-1]:.6g}", gap, name(entry))
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)][:-1] + [0]
    return ["  ".join(map(str.rjust, line, widths)) for line in lines]


def verdict(ranking: list[Candidate], measure: str, n_rows: int) -> str:
    winner, rival = ranking[0], next((c for c in ranking[1:] if not c.options), ranking[1])
    facts = (
        f"On {n_rows:,} held-out rows: {measure} {winner.losses[-1]:.6g}, "
        f"against {rival.losses[-1]:.6g} for {name(rival)}."
    )
    if winner.behind:
        needed = lucky_lead(len(ranking) - 1)
        return f"The defaults stay, as none leads by over {needed:.1f} standard errors.\n{facts}"
    close = " That is within a standard error." * (rival.behind <= rival.error)
    return f"The winner: {name(winner)}.\n{facts}{close}"
