import statistics

import numpy as np
import pytest
from command import run, run_error, run_json

QUICK = "--budget", "0.001"
KERNELS = ["spmm", "edge_dot", "cheb_basis", "cheb_filter"]


def test_every_kernel_and_layer_is_timed_beside_torch():
    result = run_json("bench", "rmat:2k", "--features", 5, "--K", 3, *QUICK)
    rows = result["rows"]
    assert [row["work"] for row in rows] == [*KERNELS, "GCNConv", "ChebConv"]
    assert not any("differs" in why for row in rows for why in row["skipped"].values())
    assert all("hand-written" in row["ratios"] for row in rows[4:])
    ratios = [row["peers"]["torch"]["seconds"] / row["ours"]["seconds"] for row in rows[:4]]
    assert result["mean_ratios"]["torch"] == pytest.approx(statistics.geometric_mean(ratios))

    product = rows[0]
    compulsory = 8 * product["entries"] + 4 * (product["nodes"] + 1) + 2 * 20 * product["nodes"]
    floor = compulsory / result["machine"]["bandwidth"]
    assert product["floor_share"] == pytest.approx(floor / product["ours"]["seconds"])


@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
def test_a_weighted_directed_file_in_other_types(tmp_path, dtype):
    path = tmp_path / "[red]edges.csv"
    path.write_text("a,b,0.1\nb,c,2\nc,a,1\nc,c,3\na,b,1\nd,a,0.7\n")
    status, out, err = run("bench", path, "--features", 3, "--dtype", dtype, *QUICK)
    assert (status, err) == (0, "")
    assert dtype in out
    assert out.count("[red]edges.csv") >= 6
    assert "differs" not in out


def test_peers_beyond_the_memory_limit_are_skipped_by_name():
    product, *_, gcn, _ = run_json("bench", "grid:1k", "--memory", 0.001, *QUICK)["rows"]
    assert product["peers"] == gcn["peers"] == {}
    assert "needs about" in product["skipped"]["torch int32 matmul"]
    assert "needs about" in gcn["skipped"]["hand-written"]


def test_only_layers():
    rows = run_json("bench", "grid:1k", "--only", "layers", *QUICK)["rows"]
    assert [row["work"] for row in rows] == ["GCNConv", "ChebConv"]


def test_scaling_fits_every_sweep_and_plots(tmp_path):
    plot = tmp_path / "scaling.png"
    result = run_json("bench", "--scaling", "--largest", "100k", "--plot", plot, *QUICK)
    entries, steps, channels = result["sweeps"]
    assert entries["random"]["sizes"][::6] == [100, 100_000]
    assert result["gcn_epoch"]["sizes"][::8] == [10, 100_000]
    for series in (entries["band"], steps["random"], channels["band"], result["exact_filter"]):
        logs = np.log(series["sizes"]), np.log(series["seconds"])
        assert series["exponent"] == pytest.approx(statistics.linear_regression(*logs).slope)
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["grid:1k", "absent.txt"], "absent.txt"),
        (["rmat:lots"], "not a count"),
        (["rmat:0"], "must be positive"),
        (["uniform:900G"], "at most 2,147,483,646 entries"),
        (["ring:1M"], "the generators are"),
        (["--scaling", "grid"], "takes no graph"),
        (["--scaling", "--largest", "5k"], "at least 100k"),
        (["--scaling", "--largest", "9G"], "lower --largest"),
        (["--scaling", "--plot", "sweeps.doc"], "must end in"),
        (["--plot", "sweeps.png"], "need --scaling"),
        (["--features", 0], "--features"),
        (["--budget", "nan"], "not a positive number"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    assert cause in run_error("bench", *arguments)
