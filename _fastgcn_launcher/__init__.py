"""Starts the `fastgcn` command.

It lies outside `fastgcn_ext`, which imports torch, so that it can prepare the process first.
"""

import gc
import io
import os
import signal
import sys
from typing import NoReturn


def launch() -> NoReturn:
    # A KeyboardInterrupt would wait for native calls and worker threads, and break an import with
    # a traceback. The system's default ends any process at once, except a container's first.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler and os.getpid() != 1:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    # Imports make no garbage, but the collector would search them again and again, and at exit.
    gc.disable()
    from fastgcn_ext.cli import main

    gc.freeze()
    gc.enable()

    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # a name that it cannot show must not cost a result
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main()
    if status:
        # Python would try again at exit to flush what a full disk refused, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)
