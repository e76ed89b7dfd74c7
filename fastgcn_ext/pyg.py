"""PyG's own layers, computed by this package wherever that gives the same result."""

import functools
from types import FunctionType
from typing import Any, TypeVar

import torch
from torch import Tensor

from fastgcn_ext._modes import autocast_dtype, has_hooks, is_leaving_python, lasting
from fastgcn_ext.graph import Adjacency
from fastgcn_ext.graph.lookup import TrustedLookup, graph_of
from fastgcn_ext.nn.cheb_conv import cheb_forward
from fastgcn_ext.nn.gcn_conv import gcn_forward

try:
    from torch_geometric import EdgeIndex, nn
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.typing import Adj, OptTensor, SparseTensor
except ModuleNotFoundError as error:
    error.add_note("fastgcn_ext.pyg needs PyG: pip install torch_geometric")
    raise

__all__ = ["ChebConv", "GCNConv", "accelerate"]

M = TypeVar("M", bound=torch.nn.Module)

_STEPS = ("message", "aggregate", "message_and_aggregate", "update", "__norm__")


def _renamed(method: Any) -> Any:
    """TorchScript cannot call `super()`, and tells methods apart by their function's name."""
    copy = FunctionType(method.__code__, method.__globals__, "_pyg_forward", method.__defaults__)
    copy.__annotations__ = method.__annotations__
    return copy


def _overrides_a_step(cls: type, base: type) -> bool:
    names = (*_STEPS, "propagate")
    return any(getattr(cls, name, None) is not getattr(base, name, None) for name in names)


class GCNConv(nn.GCNConv):
    """PyG's `GCNConv`. It also takes a `Graph`."""

    # PyG swaps in generated code, and explains with the method that it found here. Left to
    # inheritance, that could be the parent's generated code, which ignores the masks.
    propagate = nn.MessagePassing.propagate
    _pyg_forward = _renamed(nn.GCNConv.forward)
    _has_own_steps = False
    __jit_unused_properties__ = ("_cached_edge_index",)
    __jit_ignored_attributes__ = ("_trusted", "_assigned_edges")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._has_own_steps = _overrides_a_step(cls, GCNConv)

    def forward(self, x: Tensor, edge_index: Adj, edge_weight: OptTensor = None) -> Tensor:
        # PyG reads the next line from the source of whichever class has this name.
        # propagate_type: (x: Tensor, edge_weight: OptTensor)
        if not torch.jit.is_scripting():
            return self._python_forward(x, edge_index, edge_weight)
        self._cached_edge_index = None
        self._cached_adj_t = None
        return self._pyg_forward(x, edge_index, edge_weight)

    def _python_forward(self, x: Any, edge_index: Any, edge_weight: Tensor | None) -> Tensor:
        if self.in_channels <= 0:
            _initialise([self.lin], x)
        if _needs_pyg(self, x, edge_index):
            if self.cached or not torch.compiler.is_compiling():
                self._forget_other_graphs(edge_index)
            return self._pyg_forward(x, edge_index, edge_weight)
        if isinstance(edge_index, Adjacency):
            is_weighted = edge_index.dtype is not None
        elif isinstance(edge_index, Tensor) and edge_index.layout is not torch.strided:
            is_weighted, edge_weight = True, None
        else:
            is_weighted = edge_weight is not None
        fill = 2.0 if self.improved and is_weighted else 1.0
        dtype = self._promoted_dtype(x, edge_weight)
        return gcn_forward(self, x, edge_index, edge_weight, fill, nn.Linear, dtype)

    def _promoted_dtype(self, x: Any, edge_weight: Any) -> torch.dtype | None:
        """The type in which PyG's layer ends, if that is wider than its linear map's."""
        if not isinstance(x, Tensor):
            return None
        weights = edge_weight.dtype if isinstance(edge_weight, Tensor) else None
        if (weights is None or weights is x.dtype) and autocast_dtype(x.device) is None:
            return None
        if weights is None and self.normalize:
            weights = x.dtype
        projected = _linear_dtype(x)
        dtype = _promote(projected, weights, None if self.bias is None else self.bias.dtype)
        return None if dtype is projected else dtype

    def _forget_other_graphs(self, edge_index: Any) -> None:
        if isinstance(edge_index, SparseTensor):
            parts = tuple(part for part in edge_index.csr() if part is not None)
            if not self._trusted.recognises(parts, edge_index.size(0)):
                self._cached_adj_t = None
        else:
            self._cached_edge_index = None

    @property
    def _cached_edge_index(self) -> Any:
        """The latest graph as PyG normalises it, made only if somebody asks."""
        latest = None if torch.compiler.is_compiling() else self._trusted.latest
        if latest is None or not self.normalize:
            return self._assigned_edges
        graph, layout = latest
        options = self.improved, self.add_self_loops, self.flow, next(self.parameters()).dtype

        def normalise() -> Any:
            edges, weights = graph.edge_index, None if graph.dtype is None else graph.values
            if layout is not torch.strided:
                edges = torch.sparse_coo_tensor(
                    edges.flip(0), graph.values, graph.shape, check_invariants=False
                ).coalesce()
                edges = edges if layout is torch.sparse_coo else edges.to_sparse_csr()
            return gcn_norm(edges, weights, graph.shape[0], *options)

        return graph.derived(("pyg", layout, options), normalise)

    @_cached_edge_index.setter
    def _cached_edge_index(self, value: Any) -> None:
        # TorchScript needs PyG's name, under which torch 2.11's compiler finds this property again.
        self._assigned_edges = self.__dict__["_cached_edge_index"] = value
        self._trusted = TrustedLookup()


class ChebConv(nn.ChebConv):
    """PyG's `ChebConv`. It also takes a sparse adjacency, a `Graph` and sparse x."""

    propagate = nn.MessagePassing.propagate
    _pyg_forward = _renamed(nn.ChebConv.forward)
    _has_own_steps = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._has_own_steps = _overrides_a_step(cls, ChebConv)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: OptTensor = None,
        batch: OptTensor = None,
        lambda_max: OptTensor = None,
    ) -> Tensor:
        # propagate_type: (x: Tensor, norm: Tensor)
        if not torch.jit.is_scripting():
            return self._python_forward(x, edge_index, edge_weight, batch, lambda_max)
        return self._pyg_forward(x, edge_index, edge_weight, batch, lambda_max)

    def _python_forward(
        self, x: Any, edge_index: Any, edge_weight: Tensor | None, batch: Any, lambda_max: Any
    ) -> Tensor:
        if self.in_channels <= 0:
            _initialise(self.lins, x)
        if _needs_pyg(self, x, edge_index):
            return self._pyg_forward(x, edge_index, edge_weight, batch, lambda_max)
        if isinstance(edge_index, Tensor) and edge_index.layout is not torch.strided:
            edge_weight = None
        arguments = x, edge_index, edge_weight, batch, lambda_max
        # PyG's recurrence stays in x's type under autocast.
        out = cheb_forward(self, *arguments, graph_of, nn.Linear, autocasts=False)
        if autocast_dtype(out.device) is None:
            return out
        return out.to(_promote(_linear_dtype(out), None if self.bias is None else self.bias.dtype))


def accelerate(model: M) -> M:
    """Turns every PyG `GCNConv` and `ChebConv` in the model into this module's, in place.

    Parameters, hooks and settings stay the same objects. Subclasses are left alone.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    layer: Any
    for layer in model.modules():
        cls = {nn.GCNConv: GCNConv, nn.ChebConv: ChebConv}.get(type(layer))
        if cls is not None:
            layer.__class__ = cls
            if "_jinja_propagate" not in vars(cls):
                layer._set_jittable_templates()
            if cls is GCNConv:
                layer._cached_edge_index = None
    return model


def _initialise(lins: Any, x: Any) -> None:
    """Sizes lazy weights now, since PyG's `ChebConv` skips the hook that would."""
    for lin in lins:
        if "_hook" in lin.__dict__ and isinstance(x, Tensor | Adjacency):
            lasting(lin.initialize_parameters)(lin, (torch.empty(0, x.shape[-1]),))


def _needs_pyg(layer: Any, x: Any, edge_index: Any) -> bool:
    """Whether this call asks for something that only PyG's message passing does."""
    if _watches_messages(layer):
        if isinstance(edge_index, Adjacency) or isinstance(x, Adjacency):
            raise TypeError(
                "explaining, message hooks, decomposed_layers and aggregations other than a sum "
                "run on PyG's code, which takes tensors and not a Graph"
            )
        return True
    if is_leaving_python():
        return isinstance(x, Tensor) and isinstance(edge_index, Tensor | SparseTensor)
    if type(edge_index) is not Tensor and isinstance(edge_index, EdgeIndex):
        nodes = x.shape[layer.node_dim] if isinstance(x, Tensor) else None
        if nodes is not None and any(n is not None and n != nodes for n in edge_index._sparse_size):
            return True  # bipartite
    return isinstance(edge_index, SparseTensor) or isinstance(x, tuple | list)


def _watches_messages(layer: Any) -> bool:
    aggregation = layer._modules.get("aggr_module")
    return bool(
        layer._explain
        or layer._decomposed_layers != 1
        or layer._has_own_steps
        or layer.aggr not in ("add", "sum", "SumAggregation()")
        or type(aggregation) is not nn.SumAggregation
        or has_hooks(aggregation, counting_global=False)
        or layer._propagate_forward_pre_hooks
        or layer._propagate_forward_hooks
        or layer._message_forward_pre_hooks
        or layer._message_forward_hooks
        or layer._aggregate_forward_pre_hooks
        or layer._aggregate_forward_hooks
        or layer._message_and_aggregate_forward_pre_hooks
        or layer._message_and_aggregate_forward_hooks
        or _has_patched_step(layer)
    )


def _has_patched_step(layer: Any) -> bool:
    own = layer.__dict__
    for name in _STEPS:
        if name in own:
            return True
    # PyG itself leaves its generated `propagate` on a layer that has been explained.
    return "propagate" in own and not getattr(own["propagate"], "__module__", "").endswith(
        "Conv_propagate"
    )


def _linear_dtype(x: Tensor) -> torch.dtype:
    dtype = autocast_dtype(x.device)
    return x.dtype if dtype is None or x.dtype is torch.float64 else dtype


def _promote(*dtypes: torch.dtype | None) -> torch.dtype:
    return functools.reduce(torch.promote_types, [dtype for dtype in dtypes if dtype is not None])
