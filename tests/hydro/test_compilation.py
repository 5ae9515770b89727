"""The on-disk cache of the compiled kernels."""

import re
import shutil
from pathlib import Path

import pytest

import mstm_tf
from mstm_tf.hydro.kernels.compilation import SOURCE_PATHS

PRINT_CACHE_HITS = """
import numpy
from mstm_tf.hydro.kernels.transposition import transpose_state
from mstm_tf.hydro.physics import Physics
transpose_state(*numpy.zeros((2, 8, 8, 8), "f"), Physics())
print(sum(transpose_state.stats.cache_hits.values()))
"""


@pytest.fixture
def count_cache_hits(tmp_path, python):
    """Call a kernel in a new process, from a copy of the package that cannot hold a cache."""
    package = shutil.copytree(
        Path(mstm_tf.__file__).parent, tmp_path / "mstm_tf", ignore=lambda *_: ["__pycache__"]
    )
    # A file at the cache directory's path stops even root from writing there.
    (package / "hydro/kernels/__pycache__").touch()

    def run_kernel():
        environment = {
            "PYTHONPATH": str(tmp_path),
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
            "NUMBA_CACHE_DIR": "",
        }
        return python("-Pc", PRINT_CACHE_HITS, **environment).communicate()[0]

    return run_kernel


def test_read_only_package_uses_user_cache_directory(count_cache_hits):
    assert [count_cache_hits(), count_cache_hits()] == ["0\n", "1\n"]


def test_source_hash_covers_every_module_that_kernels_import():
    hydro_directory = Path(mstm_tf.__file__).parent / "hydro"
    imported_paths = {
        hydro_directory / f"{module.replace('.', '/')}.py"
        for path in SOURCE_PATHS
        for module in re.findall(r"from mstm_tf\.hydro\.(\S+) import", path.read_text("utf-8"))
    }
    assert hydro_directory / "materials.py" in imported_paths
    assert imported_paths <= set(SOURCE_PATHS)


def test_kernels_run_without_writable_cache(count_cache_hits, tmp_path):
    (tmp_path / "cache").touch()
    assert count_cache_hits() == "0\n"
