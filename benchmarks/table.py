"""Results and their goals as a Markdown table."""

from dataclasses import dataclass

from method import Result

COLUMNS = ["Work", "anyshape", "Peers", "Ratio", "Goal", "Error", "Peer's error", "Share of peak"]


@dataclass(frozen=True)
class Goal:
    text: str
    met: bool


@dataclass(frozen=True)
class Row:
    title: str
    result: Result
    goal: Goal | float | None = None
    """A number is the ratio to reach."""


def print_cells(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header() -> None:
    print_cells(COLUMNS)
    print_cells(["---"] * len(COLUMNS))


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def verdict(row: Row) -> str:
    goal = row.goal
    if row.result.fault:
        return f"**Wrong: {row.result.fault}**"
    if goal is None:
        return ""
    if not isinstance(goal, Goal):
        goal = Goal(f"{goal:g}x", (row.result.ratio or 0) >= goal)
    return f"{goal.text}, {'met' if goal.met else 'missed'}"


def print_row(row: Row, peak_gflops: float) -> None:
    result = row.result
    peers = sorted(result.peers, key=result.peers.__getitem__)
    errors = result.error, result.peer_error
    print_cells(
        [
            row.title,
            f"{figure(result.ours)} {result.unit}",
            ", ".join(f"{peer} {figure(result.peers[peer])}" for peer in peers),
            "" if result.ratio is None else f"{result.ratio:.2f}x",
            verdict(row),
            *("" if error is None else f"{error:.1e}" if error else "0" for error in errors),
            f"{result.gflops / peak_gflops:.0%}" if result.gflops else "",
        ]
    )
