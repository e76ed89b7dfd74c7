import base64
import re
from html.parser import HTMLParser

import numpy as np
import pytest
import scipy.sparse as sp
from command import run, run_error, run_json
from real_data import real_data

QUICK = "--budget", "0.001"
HOSTILE = "<img/src=x/onerror=alert(1)>[red]{{7*7}}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.addresses, self.tags = "", [], set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_figures_of_a_small_file(tmp_path):
    path = tmp_path / "edges.txt"
    path.write_text("10 20\n20 10\n20 30\n30 20\n20 30\n30 20\n40 40\n")
    result = run_json("profile", path, "--features", 4, "--K", 4, *QUICK)
    graph = result["graph"]
    facts = "nodes", "entries", "duplicates", "loops", "isolated", "components", "symmetric"
    assert [graph[name] for name in facts] == [4, 5, 2, 1, 1, 2, True]
    assert graph["degrees"]["hubs"][0] == {"node": 20, "degree": 2}
    assert graph["lambda_max"] == pytest.approx(2)  # a path is bipartite

    assert "torch" in result["product"]["ratios"]
    assert [layer["shape"] for layer in result["layers"]] == ["4->4", "4->4 K=4"]
    for layer in result["layers"]:
        assert "hand-written" in layer["ratios"]
        for part in (layer["forward"], layer["backward"]):
            assert part["sparse_seconds"] + part["dense_seconds"] == pytest.approx(part["seconds"])
    trials = result["trials"]
    assert {"bfloat16", "degree order"} <= {trial["change"] for trial in trials}
    assert all(trial["speedup"] for trial in trials)
    assert all(trial["speedup"] >= 1.15 for trial in trials if trial["advice"])


def test_names_stay_text_and_the_report_needs_nothing_else(tmp_path):
    path, report = tmp_path / "<b>[bold]&.csv", tmp_path / "report.html"
    path.write_text(f"source,target\na,{HOSTILE}\nb,{HOSTILE}\nb,\x1b[2J\n")
    status, out, err = run("profile", path, "--report", report, *QUICK)
    assert status == 0, err
    assert path.name in out
    assert HOSTILE in out
    assert "\x1b" not in out

    page = Page(report.read_text())
    assert path.name in page.text
    assert HOSTILE in page.text
    assert not page.tags & {"b", "script", "link"}
    assert len(page.addresses) == 4
    for address in page.addresses:
        kind, picture = address.split(",")
        assert kind == "data:image/svg+xml;base64"
        assert not re.search(rb'href="http', base64.b64decode(picture))


@pytest.mark.parametrize(("weight", "lambda_max"), [("-3", None), ("1e60", 2)])
def test_weights_that_no_layer_takes_are_replaced_for_timing(tmp_path, weight, lambda_max):
    path = tmp_path / "signed.csv"
    path.write_text(f"source,target,weight\n0,1,{weight}\n1,0,{weight}\n1,2,1\n2,1,1\n")
    result = run_json("profile", path, *QUICK)
    assert result["timed_with_unit_weights"]
    assert result["graph"]["lambda_max"] == lambda_max


def test_a_real_directed_graph_in_half_precision():
    path = real_data("formats/Ragusa16.mtx")
    result = run_json("profile", path, "--dtype", "bfloat16", *QUICK)
    graph = result["graph"]
    assert [graph[name] for name in ("nodes", "entries", "loops", "symmetric")] == [
        24,
        81,
        10,
        False,
    ]
    assert result["product"]["dtype"] == "bfloat16"


def test_a_run_that_cannot_fit_is_refused_with_a_width_that_would():
    message = run_error("profile", "rmat:1M", "--features", 2**30)
    assert re.search(r"need about .* TiB at 1073741824 features.*--features \d+ would fit", message)


def test_mistakes_are_named_and_nothing_is_written(tmp_path):
    wide, empty = tmp_path / "wide.npz", tmp_path / "empty.npz"
    sp.save_npz(wide, sp.csr_array(np.ones((2, 3))))
    sp.save_npz(empty, sp.csr_array((3, 3)))
    assert "2 x 3" in run_error("profile", wide, "--report", tmp_path / "out.html")
    assert "no edges" in run_error("profile", empty)
    assert "would overwrite" in run_error("profile", wide, "--report", wide)
    assert "no folder" in run_error("profile", "grid", "--report", tmp_path / "no" / "out.html")
    assert set(tmp_path.iterdir()) == {wide, empty}
