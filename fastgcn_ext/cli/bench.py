"""`fastgcn bench`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import torch
import typer

from fastgcn_ext.cli import measuring, options
from fastgcn_ext.cli.output import console, print_json

if TYPE_CHECKING:
    from fastgcn_ext.profiling.rows import Settings


def bench(
    graphs: Annotated[list[str] | None, typer.Argument(help=measuring.GRAPH_HELP)] = None,
    features: Annotated[
        list[int] | None, typer.Option(min=1, help="Channels; repeat it for several. 32 if absent.")
    ] = None,
    K: measuring.Terms = 5,
    only: Annotated[
        Literal["kernels", "layers"] | None, typer.Option(help="Skip the rest.")
    ] = None,
    device: options.DeviceName = "cpu",
    dtype: measuring.DtypeName = "float32",
    budget: measuring.Budget = 0.5,
    memory: measuring.Memory = None,
    seed: options.Seed = 0,
    undirected: options.Undirected = False,
    header: options.Header = None,
    weights: options.Weights = None,
    text_ids: options.TextIds = False,
    file_format: options.FileFormat = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Time each kernel and layer beside torch and PyG, on community:1M unless given graphs."""
    place, settings = options.parse_device(device), measuring.settings(dtype, budget, memory)
    widths = features or [32]
    reading = options.reading_options(undirected, header, weights, text_ids, file_format)
    names = graphs or ["community:1M"]
    _survey(names, widths, K, only, place, settings, {"seed": seed, **reading}, as_json)


def _survey(
    names: list[str],
    widths: list[int],
    K: int,
    only: str | None,
    device: torch.device,
    settings: "Settings",
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    from fastgcn_ext.profiling import machine, survey, tables
    from fastgcn_ext.profiling.rows import mean_ratios
    from fastgcn_ext.profiling.units import ratio

    parts = [only] if only else list(survey.PARTS)
    rows = []
    with measuring.stages(survey.row_count(len(names), len(widths), parts)) as on_stage:
        for row in survey.survey(names, widths, K, parts, device, settings, **reading):
            on_stage(f"Timed {row.work} {row.shape}")
            rows.append(row)
    hardware, means = machine.describe(device), mean_ratios(rows)
    if as_json:
        found = [row.as_dict() for row in rows]
        print_json({"machine": asdict(hardware), "rows": found, "mean_ratios": means})
        return
    peers, out = tables.peers_of(rows), console()
    out.print(f"{hardware}, {rows[0].dtype}")
    measuring.print_table(tables.header(peers), [tables.cells(row, peers) for row in rows], names=3)
    out.print(
        "A ratio is the peer's time over ours. A layer is forward plus backward.", style="dim"
    )
    for line in tables.skips(rows):
        out.print(line, style="dim")
    if means:
        out.print("Geometric means: " + ", ".join(f"{n} {ratio(r)}" for n, r in means.items()))
