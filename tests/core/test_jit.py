"""The compiled-code cache, across real processes."""

import os
import subprocess
import sys

MODULE = """
import sys
from genestats.core.jit import jit

@jit
def double(x):
    return 2 * x

value = eval(sys.argv[1])
assert double(value) == 2 * value and type(double(value)) is type(value)
print(sum(double.stats.cache_hits.values()))
"""


def start(folder, value, **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    command = [sys.executable, folder / "kernel.py", value]
    return subprocess.Popen(command, env=inherited | environment, stdout=subprocess.PIPE, text=True)


def cache_hits(*processes):
    outputs = [process.communicate()[0] for process in processes]
    assert not any(process.returncode for process in processes)
    return [int(output) for output in outputs]


def test_concurrent_cold_starts_fill_one_cache(tmp_path):
    (tmp_path / "kernel.py").write_text(MODULE)
    assert cache_hits(start(tmp_path, "1"), start(tmp_path, "1.5")) == [0, 0]
    warm = start(tmp_path, "1"), start(tmp_path, "1.5"), start(tmp_path, "1", GENESTATS_CACHE="0")
    assert cache_hits(*warm) == [1, 1, 0]


def test_no_writable_cache_folder(tmp_path):
    (tmp_path / "kernel.py").write_text(MODULE)
    (blocked := tmp_path / "__pycache__").write_text("a file, so that not even root can use it")
    assert cache_hits(start(tmp_path, "1", HOME=str(blocked), XDG_CACHE_HOME=str(blocked))) == [0]


def test_importing_the_package_loads_no_dependency():
    code = "import sys, genestats; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_damaged_cache_is_rebuilt(tmp_path):
    (tmp_path / "kernel.py").write_text(MODULE)
    cache_hits(start(tmp_path, "1"))
    for path in tmp_path.rglob("*.nb[ic]"):
        path.write_bytes(path.read_bytes()[:40])
    assert cache_hits(start(tmp_path, "1")) + cache_hits(start(tmp_path, "1")) == [0, 1]
