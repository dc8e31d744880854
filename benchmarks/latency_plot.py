"""Plots MiniLM's latency against the length of a request, beside the peers."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import encoder_rows
import numpy as np
from method import OURS, Heat, Settings
from models import text_batch
from table import Row

PATH = Path(__file__).parents[1] / "docs/latency.svg"
LENGTHS = [4, 8, 16, 32, 64, 128, 256, 512]
# Mid tones, which show on white and on black.
INK = "#848b94"
COLORS = {OURS: "#2f81f7", "ORT": "#d9730d", "OpenVINO": "#2da44e"}
DASHES = {"fp32": "solid", "int16": "dashdot", "int8": "dotted"}


def draw(curves: Mapping[tuple[str, str], list[float]]) -> None:
    """`curves` has milliseconds by engine and precision."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    with mpl.rc_context():
        mpl.rc("svg", fonttype="none", hashsalt="latency")
        mpl.rc("font", **{"sans-serif": ["DejaVu Sans"]})
        mpl.rc(("text", "xtick", "ytick"), color=INK)
        mpl.rc("axes", edgecolor=INK, labelcolor=INK)
        figure = Figure(figsize=(7, 4.2), layout="constrained")
        axes = figure.subplots()
        for (engine, precision), times in curves.items():
            label = f"{engine} {precision}"
            axes.loglog(LENGTHS, times, c=COLORS[engine], ls=DASHES[precision], lw=2, label=label)
        low, high = axes.get_ylim()
        ticks = [x for power in range(-2, 4) for x in np.array([1, 2, 5]) * 10.0**power]
        ticks = [x for x in ticks if low <= x <= high]
        axes.minorticks_off()
        axes.set_xticks(LENGTHS, map(str, LENGTHS))
        axes.set_yticks(ticks, [f"{x:g}" for x in ticks])
        axes.set(xlabel="Tokens", ylabel="Milliseconds", title="MiniLM, one request")
        axes.grid(color=INK, alpha=0.2)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        figure.savefig(PATH, transparent=True, metadata={"Date": None, "Creator": None})


def plot(settings: Settings) -> Iterator[Row]:
    """Gives the rows of the longest request, and of any length at which an answer is wrong."""
    found = encoder_rows.minilm(settings.threads)
    heats: list[Heat] = []
    for length in LENGTHS:
        feed = text_batch(np.array([length]))
        calls = [feed] * min(16, 1024 // length)
        heats.append(found.warmed_up(feed).measure([calls] * settings.rounds, keeps_all=False))
        title = f"MiniLM, one request of {length} tokens"
        rows = found.rows(title, heats[-1], dict.fromkeys(found.ours))
        yield from (row for row in rows if row.result.fault or length == LENGTHS[-1])

    modes = {(OURS, precision): [f"{OURS} {precision}"] for precision in found.ours}
    for engine in "ORT", "OpenVINO":
        for precision, names in found.peers.items():
            modes[engine, precision] = [name for name in names if name.startswith(engine)]
    draw({key: [min(map(x.milliseconds, names)) for x in heats] for key, names in modes.items()})
