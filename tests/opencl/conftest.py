"""Running a test program on Oclgrind, which interprets the kernels and watches every access."""

import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def interpret():
    """Gives the program's output. Oclgrind reports there, and leaves the exit status alone."""

    def run(persona, *command, **environment):
        preloading = ["sh", "-c", 'LD_PRELOAD="$PERSONA:$LD_PRELOAD" exec "$@"', "sh"]
        result = subprocess.run(
            [
                "oclgrind",
                "--data-races",
                "--uniform-writes",
                "--max-errors",
                "3",
                *preloading,
                *map(str, command),
            ],
            env={**os.environ, "TILEMUL_TEST_PERSONA": persona, **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return result.stdout

    return run


@pytest.fixture(scope="session")
def require_clean(interpret):
    def run(persona, *command, **environment):
        output = interpret(persona, *command, **environment)
        assert "cases passed" in output, output
        # Every report of Oclgrind's names its kernel.
        assert "FAILED" not in output, output
        assert "Kernel:" not in output, output
        return output

    return run
