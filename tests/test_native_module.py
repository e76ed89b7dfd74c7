"""What the compiled module asks of the process and of the processor."""

import json
import platform
import re
import shutil
import subprocess
import sys

import pytest

from fastgcn_ext._backends import cpu

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and ELF files")

# In a process of its own, since scikit-learn and MKL bring their own OpenMP into this one.
STEP = """
import json, os, torch
torch.set_num_threads(3)
x, edges = torch.randn(20_000, 16).sin(), torch.randint(20_000, (2, 200_000))
before = len(os.listdir("/proc/self/task"))
import fastgcn_ext as fg
fg.nn.GCNConv(16, 16)(x, edges).sum().backward()
print(json.dumps([len(os.listdir("/proc/self/task")) - before, open("/proc/self/maps").read()]))
"""


def test_the_kernels_share_torchs_openmp_runtime_and_threads():
    new_threads, maps = json.loads(subprocess.check_output([sys.executable, "-c", STEP]))
    runtimes = set(re.findall(r"/.*/lib[gi]?omp[^/\n]*", maps))
    assert len(runtimes) == 1, runtimes
    assert new_threads == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="one instruction set")
@pytest.mark.skipif(not shutil.which("objdump"), reason="needs binutils")
def test_avx_stays_in_the_kernels_that_are_chosen_at_run_time():
    """The linker keeps one copy of an inline function, which an older processor may then run."""
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", cpu.__file__])
    functions = dict(re.findall(r"^\w+ <(.+)>:\n((?:.+\n)+)", listing.decode(), re.M))
    for instruction, namespace in [(r"\tv[a-z]", "4avx2|6avx512"), (r"%zmm|%k[0-7]", "6avx512")]:
        users = [name for name, code in functions.items() if re.search(instruction, code)]
        assert [name for name in users if not re.search(namespace, name)] == []
    assert any("4avx2" in name for name in functions), "the module has no symbols"
