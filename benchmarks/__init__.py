"""The commands behind every figure in the docs. Run them from the repository's root, as `python -m benchmarks.NAME`."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
