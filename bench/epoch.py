"""An epoch of `fastgcn train cora` beside the same recipe in PyG."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import dropout

from fastgcn_ext.data.dataset import NodeDataset
from fastgcn_ext.profiling import pyg_peer
from fastgcn_ext.profiling.agreement import Expected
from fastgcn_ext.profiling.rows import OURS, PYG, Row, Settings, Work, measure
from fastgcn_ext.profiling.subject import Subject
from fastgcn_ext.profiling.timing import Contender
from fastgcn_ext.profiling.torch_peer import to_torch
from fastgcn_ext.training.features import normalized
from fastgcn_ext.training.nodes import train_nodes
from fastgcn_ext.training.recipe import Recipe
from fastgcn_ext.training.task import Task

_RECIPE = Recipe(epochs=50, patience=0)

Training = Callable[[Recipe], list[Tensor]]  # gives each epoch's training and validation loss


def epoch_row(data: NodeDataset, device: torch.device, settings: Settings) -> Row:
    task = Task.of(data, device=device)
    subject = Subject(data.name, data.edges.to_matrix().T.tocsr(), device)

    def ours(recipe: Recipe) -> list[Tensor]:
        history = train_nodes(task, recipe).history
        return [torch.tensor([(epoch.loss, epoch.validation_loss) for epoch in history])]

    # Dropout masks differ between the two, so they are checked equal without dropout.
    without_dropout = replace(_RECIPE, dropout=0, epochs=20)
    expected = Expected()
    expected.check(ours(without_dropout), OURS)
    contenders = [Contender.unchecked(OURS, partial(ours, _RECIPE))]
    if PYG in settings.peers and pyg_peer.is_installed():
        for variant, theirs in _pyg_variants(data, task, subject):
            expected.check(theirs(without_dropout), f"{PYG} {variant}")
            contender = Contender.unchecked(PYG, partial(theirs, _RECIPE))
            contenders.append(replace(contender, variant=variant))

    work = Work("epoch", "GCN", _RECIPE.hidden, products=6 * _RECIPE.epochs)
    row = measure(work, subject, replace(settings, budget=6 * settings.budget), contenders)
    row.ours = replace(row.ours, seconds=row.ours.seconds / _RECIPE.epochs)
    row.peers = {n: replace(t, seconds=t.seconds / _RECIPE.epochs) for n, t in row.peers.items()}
    return row


def _pyg_variants(
    data: NodeDataset, task: Task, subject: Subject
) -> Iterator[tuple[str, Training]]:
    like = torch.empty(0, device=subject.device)
    csr = to_torch(normalized(data.features, "auto"), like, torch.int64)
    coo = csr.to_sparse_coo()
    features: dict[str, Callable[[Tensor], Tensor]] = {
        "CSR": lambda values: torch.sparse_csr_tensor(
            csr.crow_indices(), csr.col_indices(), values, csr.shape, check_invariants=False
        ),
        "COO": lambda values: torch.sparse_coo_tensor(
            coo.indices(), values, coo.shape, is_coalesced=True, check_invariants=False
        ),
    }
    graphs = {
        "cached": subject.edges[0],
        "CSR": to_torch(subject.gcn_operator(), like, torch.int64),
    }
    for layout, with_values in features.items():
        for form, graph in graphs.items():
            train = partial(_train_pyg, task, with_values, csr.values(), graph)
            yield f"{layout} features, {form} graph", train


def _train_pyg(
    task: Task,
    with_values: Callable[[Tensor], Tensor],
    values: Tensor,
    graph: Tensor,
    recipe: Recipe,
) -> list[Tensor]:
    from torch_geometric.nn import GCNConv

    torch.manual_seed(0)
    initial = list(recipe.build(task.x.shape[1], task.classes).parameters())
    options = {"cached": True} if graph.layout == torch.strided else {"normalize": False}
    first, second = (GCNConv(*w.shape, bias=False, **options).to(values.device) for w in initial)
    for layer, weight in zip((first, second), initial, strict=True):
        layer.load_state_dict({"lin.weight": weight.T})
    groups = [
        {"params": first.parameters(), "weight_decay": recipe.weight_decay},
        {"params": second.parameters()},
    ]
    optimiser = torch.optim.Adam(groups, recipe.learning_rate, fused=True)

    def logits(rate: float) -> Tensor:
        hidden = first(with_values(dropout(values, rate)), graph).relu()
        return second(dropout(hidden, rate), graph)

    def decay() -> float:
        return recipe.weight_decay / 2 * first.lin.weight.detach().norm().item() ** 2

    history, decay_loss = [], decay()
    for _ in range(recipe.epochs):
        optimiser.zero_grad()
        loss = task.train.loss(logits(recipe.dropout))
        loss.backward()
        optimiser.step()
        train_loss, decay_loss = loss.item() + decay_loss, decay()
        with torch.no_grad():
            out = logits(0)
        for part in (task.train, task.validation):
            part.accuracy(out)  # as ours reports them
        history.append((train_loss, task.validation.loss(out).item() + decay_loss))
    return [torch.tensor(history)]
