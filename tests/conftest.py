import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

from mstm_tf.cli import main
from mstm_tf.core.startup import IS_COMMAND_LINE

ROOT = Path(__file__).parents[1]
FIXTURE_MODULES = (
    "pulse_models",
    "small_lattice",
    "paired_runs",
    "searches",
    "campaigns",
    "session_patches",
)
THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


def pytest_configure(config):
    if config.getoption("numprocesses") and not hasattr(config, "workerinput"):
        # The workers occupy every core, so further threads would only spin.
        os.environ.update(dict.fromkeys(THREAD_COUNT_VARIABLES, "1"))
    else:
        # These import TensorFlow, which the process that only starts the workers does not need.
        # As in a command, it loads quietly and with the garbage collector off.
        with IS_COMMAND_LINE.set(True):
            for name in FIXTURE_MODULES:
                config.pluginmanager.import_plugin(f"tests.{name}")


def pytest_collection_finish():
    # Each full garbage collection would otherwise traverse TensorFlow's million objects.
    gc.freeze()


@pytest.fixture(scope="session")
def create_shared_directory(tmp_path_factory):
    """`create_shared_directory(name, populate)` calls `populate` once for all test workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def create_directory(name, populate):
        with filelock.FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                populate(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return create_directory


@pytest.fixture
def run_failing_command(capsys):
    """Run `mstm`, require exit status 2 and no traceback, and return the lines of stderr."""

    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main(list(map(str, arguments)))
        lines = capsys.readouterr().err.splitlines()
        assert exit_info.value.code == 2
        assert lines and all(line.startswith("error: ") for line in lines)
        return lines

    return run_command


@pytest.fixture
def python():
    """Start Python in another process, with its output captured. None outlives the test."""
    processes = []

    def start_process(*arguments, prefix=(), **environment):
        processes.append(
            subprocess.Popen(
                [*prefix, sys.executable, *map(str, arguments)],
                env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def isolated():
    """Return the prefix that runs a command in a network namespace with only loopback."""
    prefix = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip(
            "these servers listen on every interface, and no network namespace is available"
        )
    return prefix
