"""Running the `fastgcn` command, inside the test process or in one of its own."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout

from fastgcn_ext.cli import main


def run(*args):
    """The exit status, stdout and stderr of `fastgcn ARGS`."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(arg) for arg in args])
    return status, out.getvalue(), err.getvalue()


def run_json(*args):
    """The result of `fastgcn ARGS --json`, which must succeed."""
    status, out, err = run(*args, "--json")
    assert status == 0, err
    return json.loads(out)


def run_error(*args):
    """The one-line message of `fastgcn ARGS`, which must fail and leave stdout empty."""
    status, out, err = run(*args)
    assert status != 0
    assert out == ""
    assert err.startswith("fastgcn: error: ")
    assert err.count("\n") == 1, err
    return err


def start(*args, before="", **options):
    """`fastgcn ARGS` in a process of its own, which first runs the statements `before`."""
    code = f"{before}\nfrom _fastgcn_launcher import launch\nlaunch()"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([sys.executable, "-c", code, *map(str, args)], **options)
