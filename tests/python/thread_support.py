"""Looks at this process's threads."""

from contextlib import suppress
from pathlib import Path


def worker_states():
    """The scheduler's letter for each of anyshape's own workers, such as "S" for asleep."""
    states = []
    for task in Path("/proc/self/task").iterdir():
        # A thread may end between being listed and being read.
        with suppress(FileNotFoundError, ProcessLookupError):
            _, name, state = (task / "stat").read_text().split()[:3]
            if name == "(anyshape)":
                states.append(state)
    return states
