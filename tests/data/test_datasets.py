import hashlib
import os
import pickle
import shutil

import numpy as np
import pytest
from real_data import real_data

from fastgcn_ext.data.citation import generated_citations
from fastgcn_ext.data.dataset import UNLABELLED, stratified_split
from fastgcn_ext.data.planetoid import TITLES, load_planetoid, published_files


@pytest.mark.parametrize("name", TITLES)
def test_checksums_are_those_of_the_published_files(name):
    files = published_files(name)
    found = real_data(files.folder).iterdir()
    assert {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in found} == files.checksums


@pytest.mark.parametrize("name", TITLES)
def test_planetoid_equals_pyg(name):
    folder = real_data(published_files(name).folder)
    theirs = pytest.importorskip("torch_geometric.io").read_planetoid_data(str(folder), name)
    ours = load_planetoid(name)
    assert np.array_equal(ours.features.toarray(), theirs.x)
    assert np.array_equal(ours.labels.clip(0), theirs.y)
    assert (ours.labels == UNLABELLED).sum() == (15 if name == "citeseer" else 0)
    assert np.array_equal([ours.edges.target, ours.edges.source], theirs.edge_index)
    masks = (theirs.train_mask, theirs.val_mask, theirs.test_mask)
    for nodes, mask in zip(ours.split, masks, strict=True):
        assert np.array_equal(nodes, np.flatnonzero(mask))


def test_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    files = published_files("cora")
    (tmp_path / files.folder).mkdir(parents=True)
    for name in files.checksums:
        (tmp_path / files.folder / name).write_bytes(pickle.dumps(MakesFolder()))
    with pytest.raises(ValueError, match="mkdir, which is not data"):
        load_planetoid("cora", tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("part", ["graph", "test.index"])
def test_file_cut_short_is_refused(tmp_path, part):
    folder = published_files("cora").folder
    shutil.copytree(real_data(folder), tmp_path / folder, copy_function=shutil.copyfile)
    os.truncate(tmp_path / folder / f"ind.cora.{part}", 1000)
    with pytest.raises(ValueError, match="again from"):
        load_planetoid("cora", tmp_path)


def test_generated_graph_is_like_a_citation_network():
    data = generated_citations()
    adjacency = data.edges.to_matrix().tocsr()
    assert (adjacency != adjacency.T).nnz == 0
    assert 0.7 < np.mean(data.labels[data.edges.source] == data.labels[data.edges.target]) < 0.9
    assert adjacency.sum(axis=1).max() > 10 * adjacency.sum(axis=1).mean()
    assert np.bincount(data.labels[data.split.train]).tolist() == [20] * 7
    assert (generated_citations().features != data.features).nnz == 0


def test_split_is_seeded_stratified_and_covers_the_labelled_nodes():
    labels = np.repeat([0, UNLABELLED, 1, 2], [50, 7, 10, 1])
    split = stratified_split(labels, 3, 0.6, 0.2)
    counts = [np.bincount(labels[part], minlength=3).tolist() for part in split]
    assert counts == [[30, 6, 1], [10, 2, 0], [10, 2, 0]]
    assert sorted(np.concatenate(split)) == np.flatnonzero(labels >= 0).tolist()
    assert np.array_equal(split.train, stratified_split(labels, 3, 0.6, 0.2).train)
    assert not np.array_equal(split.train, stratified_split(labels, 4, 0.6, 0.2).train)


def test_too_few_labels_to_split():
    with pytest.raises(ValueError, match="too few"):
        stratified_split(np.array([0, 1, 2]), 0, 0.6, 0.2)
