import numpy as np
import pytest
import scipy.sparse
import torch

from fastgcn_ext.data.own import own_dataset
from fastgcn_ext.data.readers import read_edges

NODES = np.arange(1, 13)
FEATURES = np.stack([NODES / 4, NODES % 2], axis=1)
LABELS = NODES % 2


def lines(template, top="", nodes=NODES):
    rows = (template.format(id=n, a=n / 4, b=n % 2, word=["even", "odd"][n % 2]) for n in nodes)
    return top + "\n".join(rows)


@pytest.fixture
def load(tmp_path):
    def save(name, content):
        if isinstance(content, str):
            (tmp_path / f"{name}.csv").write_text(content)
            return tmp_path / f"{name}.csv"
        if scipy.sparse.issparse(content):
            scipy.sparse.save_npz(tmp_path / f"{name}.npz", content)
            return tmp_path / f"{name}.npz"
        torch.save(torch.tensor(content), tmp_path / f"{name}.pt")
        return tmp_path / f"{name}.pt"

    def load(features=FEATURES, labels=LABELS, graph=None):
        edges = read_edges(save("graph", graph or lines("{id} 1")))
        features = None if features is None else save("x", features)
        return own_dataset("graph", edges, features, save("y", labels))

    return load


@pytest.mark.parametrize(
    "features",
    [
        FEATURES,
        scipy.sparse.csr_array(FEATURES),
        lines("{a},{b}"),
        lines("{a},{b}", "size,parity\n"),
        lines("{a},{word}").replace("odd", "True").replace("even", "False"),
        lines("{id} {a} {b}", nodes=NODES[::-1]),
        lines("{id}.0,{a},{b}", nodes=NODES[::-1]),
        lines("{a};{b};{id}", "size;parity;thing\n", NODES[::-1]).replace(".", ","),
        lines("{id},{a},{b}", ",0,1\n", NODES[::-1]),
        lines("{id},{id},{a},{b},{word}", ",Node ID,a,b,Label\n", NODES[::-1]),
    ],
)
def test_features_find_their_nodes(load, features):
    found = load(features=features).features
    assert np.array_equal(scipy.sparse.csr_array(found).toarray(), FEATURES)


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        LABELS * 2 - 1,
        LABELS[:, None].astype(float),
        np.eye(2)[LABELS],
        lines("{b}"),
        lines("{word}", "label\n"),
        lines("{id},{word}", nodes=NODES[::-1]),
        lines("{word}\t{id}", "parity\tthing\n", NODES[::-1]),
        lines("{id},{a},{word}", "id,size,class\n", NODES[::-1]),
    ],
)
def test_labels_find_their_nodes(load, labels):
    assert np.array_equal(load(labels=labels).labels, LABELS)


def test_one_table_holds_features_and_labels(load):
    table = lines("{id}\t{a}\t{b}\t{word}", nodes=NODES[::-1])
    with pytest.warns(UserWarning, match="columns of words are not features: 4"):
        data = load(table, table)
    assert np.array_equal(data.features, FEATURES)
    assert np.array_equal(data.labels, LABELS)


def test_labels_may_be_missing(load):
    data = load(labels=lines("{id},{b}", nodes=NODES[4:]) + "\n1,\n2,NA\n3,-1")
    assert data.labels.tolist() == [-1] * 4 + LABELS[4:].tolist()
    assert data.class_names == ("0", "1")


def test_word_ids_and_nodes_without_edges(load):
    graph = lines("n{id} n1", nodes=NODES[:-1])
    data = load(lines("n{id},{a},{b}"), lines("n{id},{word}", "name,parity\n"), graph)
    numbers = np.array([int(name[1:]) for name in data.edges.node_ids])
    assert np.array_equal(data.features, FEATURES[numbers - 1])
    assert [data.class_names[i] for i in data.labels] == [["even", "odd"][n % 2] for n in numbers]
    assert numbers[data.edges.source].tolist() == NODES[:-1].tolist()


@pytest.mark.parametrize(("graph", "first"), [("0 4\n4 9", 0), ("1 4\n4 12", 1)])
def test_rows_in_order_fill_the_gaps_between_ids(load, graph, first):
    data = load(graph=graph)
    assert data.edges.node_ids.tolist() == list(range(first, first + 12))
    assert np.array_equal(data.features, FEATURES)
    assert data.edges.target[0] == 4 - first


def test_without_features_each_node_is_its_own(load):
    assert np.array_equal(load(features=None).features.toarray(), np.eye(12))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"features": FEATURES[1:]}, "y.pt has 12 rows, but .*x.pt has 11"),
        ({"graph": "1 4\n4 9"}, "cannot match 12 rows"),
        ({"graph": lines("n{id} n1")}, "cannot match 12 rows"),
        ({"features": lines("{id},{a}", nodes=NODES[1:])}, "no row for node 1 "),
        ({"features": lines("{id},{a}") + "\n3,1"}, "line 13: '3' is a node that already"),
        ({"features": lines("{a},{b}").replace("0.75", "n/a")}, "line 3: 'n/a' is not a finite"),
        ({"labels": lines("{id},{a}")}, "line 1: '0.25' is a fraction"),
        ({"labels": lines("{b}").replace("0", "O", 1)}, "line 2: 'O' does not look like"),
        ({"labels": lines("{id},{b},{b}")}, "expected a node id and a label"),
        ({"labels": lines("{id}00,{b}"), "features": None}, "such as 100, are not in graph"),
        ({"labels": lines("{word}").replace("odd", "Odd", 1)}, "'Odd' may be one class or two"),
        ({"features": lines("{a},{b}").replace("0.25", "x")}, "line 1: 'x' is not a finite"),
        ({"labels": np.ones((12, 2))}, "one-hot"),
        ({"labels": LABELS * 1j}, "not of type complex"),
        ({"labels": lines("{id},{word}", "Export,\nid,label\n")}, "line 2 looks like the header"),
        ({"features": lines("{id},{a},{b}", "Export,,\nid,a,b\n")}, "line 2 looks like the header"),
        ({"features": scipy.sparse.csr_array((12, 0))}, r"not \[12, 0\]"),
        ({"labels": LABELS * 0}, "every label is '0'"),
    ],
)
def test_files_that_do_not_fit(load, files, message):
    with pytest.raises(ValueError, match=message):
        load(**files)
