"""Calls a function in a new process, which imports only that function's module."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

T = TypeVar("T")


def call(function: Callable[[], T], **environment: str) -> T:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "call.pickle"
        path.write_bytes(pickle.dumps(function))
        command = [sys.executable, "-W", "ignore", __file__, str(path)]
        subprocess.run(command, env=os.environ | environment, check=True)
        return cast(T, pickle.loads(path.read_bytes()))


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    exchange.write_bytes(pickle.dumps(pickle.loads(exchange.read_bytes())()))
