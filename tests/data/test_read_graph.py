import pytest
import torch

import fastgcn_ext as fg


def read(tmp_path, content, **options):
    (tmp_path / "graph").write_text(content)
    return fg.read_graph(tmp_path / "graph", **options)


def test_edges_go_from_the_first_id_to_the_second(tmp_path):
    g = read(tmp_path, "a b 2\na b 3\n")
    assert g.node_ids.tolist() == ["a", "b"]
    assert g.nnz == 2
    assert (g @ torch.tensor([1.0, 100.0])).tolist() == [0, 5]


def test_rectangular_matrix_goes_from_rows_to_columns(tmp_path):
    g = read(tmp_path, "%%MatrixMarket matrix coordinate real general\n1 2 1\n1 2 4\n")
    assert g.to_scipy().toarray().tolist() == [[0], [4]]


@pytest.mark.parametrize("weight", [0.1, 1e-60, 1e60, 2**24 + 1])
def test_weights_keep_their_digits(tmp_path, weight):
    assert read(tmp_path, f"0 1 {weight}").values.item() == weight


def test_missing_file_and_unknown_format(tmp_path):
    with pytest.raises(FileNotFoundError):
        fg.read_graph(tmp_path / "absent.txt")
    with pytest.raises(ValueError, match="format must be one of"):
        read(tmp_path, "0 1", format="gml")
