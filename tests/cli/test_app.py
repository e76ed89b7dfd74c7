import json

import pytest
import torch
from command import run, run_error, run_json

from fastgcn_ext.cli.options import parse_device
from fastgcn_ext.cli.output import print_fields, print_json


def test_no_command_shows_help():
    status, out, _ = run()
    assert status == 0
    assert "info" in out


def test_usage_mistake_is_one_line():
    assert "--nonsense" in run_error("info", "--nonsense")


def test_info():
    facts = run_json("info")
    assert facts["torch"] == torch.__version__
    assert facts["threads"] == torch.get_num_threads()
    assert facts["instruction_set"] in facts["instruction_sets"]
    assert facts["cuda_reason"].split()[0] in run("info")[1]


def test_json_is_strict(capsys):
    print_json({"losses": (1.5, float("nan"), float("inf"))})
    assert json.loads(capsys.readouterr().out) == {"losses": [1.5, None, None]}


def test_names_are_not_read_as_markup(capsys):
    print_fields({"file": "[/bold]:smile:.txt"})
    assert "[/bold]:smile:.txt" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta"])
def test_absent_device_is_refused(name):
    with pytest.raises(ValueError, match=f"--device {name}"):
        parse_device(name)
