import pickle

import pytest
import torch
from algebra import dense_of, random_operator

import fastgcn_ext as fg

DAMAGE = {
    "format": [None, "1"],
    "edges": [
        None,
        torch.zeros(3, 30).int(),
        torch.zeros(2, 30),
        torch.full((2, 30), 9),
        torch.zeros(2, 3).int(),
    ],
    "shape": [
        None,
        (),
        (9,),
        (9, 9, 9),
        (-1, -1),
        (9.0, 9.0),
        (2, 2),
        (9, 10),
        (2**70, 2**70),
        [9, 9],
    ],
    "values": [None, [1.0] * 30, torch.ones(29), torch.ones(30, 2), torch.ones(30).to_sparse()],
    "diagonal": [1.0, torch.ones(8), torch.ones(9).int()],
    "transposed": [None, "no", 2],
    "node_ids": [7, ([1], "<i8"), (list(range(9)), "no type")],
}


def restored(state):
    graph = fg.Graph.__new__(fg.Graph)
    graph.__setstate__(state)
    return graph


@pytest.mark.parametrize("part", DAMAGE)
def test_a_damaged_or_missing_part_is_refused(part):
    sound = random_operator(9, 30)
    state = sound.__getstate__()
    assert torch.equal(dense_of(restored(state)), dense_of(sound))
    for damaged in DAMAGE[part]:
        with pytest.raises((ValueError, TypeError), match=r"damaged|must|names|data type"):
            restored({**state, part: damaged})
    del state[part]
    with pytest.raises(ValueError, match="damaged"):
        restored(state)


def test_a_restored_graph_shares_nothing_with_its_state():
    sound = random_operator(9, 30)
    state = pickle.loads(pickle.dumps(sound.__getstate__()))
    graph = restored(state)
    for part in ("edges", "values", "diagonal"):
        state[part].fill_(10**8)
    assert torch.equal(graph @ torch.eye(9), sound @ torch.eye(9))
