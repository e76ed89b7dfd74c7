"""Running a function on several ranks: gloo over loopback, with one thread each."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from datetime import timedelta

import torch
import torch.distributed as dist

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
# What torchrun would give a single process.
ONLY_RANK = dict(LOOPBACK, RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT="0")

# Ranks are forked from one server, so that each launch does not import torch again.
multiprocessing.set_forkserver_preload(["torch._dynamo", "fastgcn_ext.cli.train_shards", "pytest"])


def launch(size, function, *args):
    """Calls a test file's function on every rank, and fails with the first rank that does."""
    with tempfile.TemporaryDirectory() as folder:
        where = function.__code__.co_filename, function.__name__
        torch.multiprocessing.start_processes(
            _run, (size, folder, *where, args), size, start_method="forkserver"
        )


def _run(rank, size, folder, file, name, args):
    os.environ.update(LOOPBACK)
    torch.set_num_threads(1)
    function = runpy.run_path(file)[name]
    store = dist.FileStore(os.path.join(folder, "store"), size)
    dist.init_process_group("gloo", None, timedelta(seconds=60), size, rank, store)
    torch.manual_seed(0)
    function(*args)
    dist.destroy_process_group()
