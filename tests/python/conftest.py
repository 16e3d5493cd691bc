"""What the tests of the Python package share."""

import os
import subprocess
import sys
import tempfile
import textwrap

import numpy as np
import pytest
from hypothesis import HealthCheck, configuration, settings

configuration.set_hypothesis_home_dir(tempfile.gettempdir() + "/tilemul-hypothesis")
common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("fixed", max_examples=300, derandomize=True, **common)
settings.register_profile("explore", max_examples=10_000, **common)
settings.load_profile("fixed")


@pytest.fixture
def normal():
    random = np.random.default_rng(1)
    return lambda *shape, dtype=np.float32: random.standard_normal(shape).astype(dtype)


@pytest.fixture
def in_new_process():
    def run(source, **environment):
        result = subprocess.run(
            [sys.executable, "-c", "import numpy as np, tilemul as tm\n" + textwrap.dedent(source)],
            capture_output=True,
            text=True,
            env=os.environ | environment,
            timeout=300,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
