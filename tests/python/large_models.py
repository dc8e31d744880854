import os

import pytest

large = pytest.mark.skipif(os.environ.get("ANYSHAPE_MODELS") != "all", reason="a large model")
