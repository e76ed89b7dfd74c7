"""Signals, closed pipes and full disks: no traceback, and no file that is not whole."""

import os
import signal
import sys

import pytest
from command import run_error, start

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and devices")

# A test run in the background inherits an ignored SIGINT.
AS_IN_A_TERMINAL = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
QUICK = "grid:100", "--budget", 0.001, "--memory", 0.001


def stopped(number, event, text, *args):
    """The command, sent a signal at the first audit event that mentions `text`."""
    hook = (
        f"lambda e, a: e == {event!r} and {text!r} in str(a[0]) and os.kill(os.getpid(), {number})"
    )
    process = start(*args, before=f"{AS_IN_A_TERMINAL}; import os, sys; sys.addaudithook({hook})")
    _, err = process.communicate(timeout=100)
    assert (process.returncode, err) == (-number, "")  # a shell shows 128 + number


def test_ctrl_c_while_torch_is_imported():
    stopped(signal.SIGINT, "import", "torch", "train")


def test_ctrl_c_before_a_file_is_complete_keeps_the_old_one(tmp_path):
    (path := tmp_path / "model.pt").write_text("old")
    stopped(signal.SIGINT, "os.chmod", ".part", "train", "--epochs", 1, "--save", path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_sigterm_between_two_shards_leaves_nothing(tmp_path):
    (graph := tmp_path / "edges.txt").write_text("0 1\n1 2\n2 3\n")
    arguments = "partition", graph, "--parts", 2, "--out", tmp_path / "shards"
    stopped(signal.SIGTERM, "open", "part-0001", *arguments)
    assert list(tmp_path.iterdir()) == [graph]


def test_a_closed_pipe_is_quiet_and_costs_no_report(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("profile", *QUICK, "--report", tmp_path / "out.html", stdout=writer)
    os.close(writer)
    _, err = process.communicate(timeout=100)
    assert "Error" not in err
    assert "</html>" in (tmp_path / "out.html").read_text()


def test_a_full_stdout_gets_one_line():
    with open("/dev/full", "w") as full:
        process = start("info", "--json", stdout=full)
    assert process.communicate(timeout=100)[1] == "fastgcn: error: No space left on device\n"
    assert process.returncode == 1


@pytest.mark.parametrize("option", ["--save", "--predictions"])
def test_a_disk_that_fills_up_is_named_and_keeps_the_old_file(tmp_path, option):
    import resource

    (path := tmp_path / "out").write_text("old")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        message = run_error("train", "--epochs", 1, option, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert f"{path}: File too large" in message
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "absent", "--labels", "absent", "--save"],
        ["train", "mnist", "--data-dir", "absent", "--save"],
        ["profile", "absent", "--report"],
        ["bench", "--scaling", "--largest", 1, "--plot"],
        ["partition", "absent", "--parts", 2, "--out"],
    ],
)
def test_a_folder_that_takes_no_file_is_refused_before_any_input_is_read(arguments):
    assert "cannot write /proc/out.png" in run_error(*arguments, "/proc/out.png")


def test_predictions_on_stdout_are_appended_to_its_file(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as stream:
        start("train", "--epochs", 1, "--predictions", "/dev/stdout", stdout=stream).communicate()
    assert log.read_text().startswith("earlier\nnode,prediction")
    assert "test accuracy" in log.read_text()
