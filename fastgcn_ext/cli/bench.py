"""`fastgcn bench`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import torch
import typer

from fastgcn_ext.cli import measuring, options
from fastgcn_ext.cli.output import console, print_json, print_table
from fastgcn_ext.data.atomic import check_writable
from fastgcn_ext.data.images import image_format, save_figure

if TYPE_CHECKING:
    from fastgcn_ext.profiling.growth import Scaling
    from fastgcn_ext.profiling.rows import Settings

_SCALING = "Scaling"


def bench(
    graphs: Annotated[list[str] | None, typer.Argument(help=measuring.GRAPH_HELP)] = None,
    features: Annotated[
        list[int] | None,
        typer.Option(
            min=1, callback=options.countable, help="Channels; repeat it for several. 32 if absent."
        ),
    ] = None,
    K: measuring.Terms = 5,
    only: Annotated[
        Literal["kernels", "layers"] | None, typer.Option(help="Skip the rest.")
    ] = None,
    scaling: Annotated[
        bool,
        typer.Option(
            "--scaling", help="Instead, test time against O(K|E|F).", rich_help_panel=_SCALING
        ),
    ] = False,
    largest: Annotated[
        str | None,
        typer.Option(help="Entries of the largest graph. 10M if absent.", rich_help_panel=_SCALING),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            help="Draw the sweeps in this png, svg, pdf or jpg file.", rich_help_panel=_SCALING
        ),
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
    if scaling:
        if graphs or only or len(widths) > 1:
            raise ValueError("--scaling takes no graph, no --only and at most one --features")
        _scaling(largest or "10M", widths[0], K, place, settings, seed, plot, as_json)
        return
    if largest or plot:
        raise ValueError("--largest and --plot need --scaling")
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
    print_table(tables.header(peers), [tables.cells(row, peers) for row in rows], names=3)
    out.print(
        "A ratio is the peer's time over ours. A layer is forward plus backward.", style="dim"
    )
    for line in tables.skips(rows):
        out.print(line, style="dim")
    if means:
        out.print("Geometric means: " + ", ".join(f"{n} {ratio(r)}" for n, r in means.items()))


def _scaling(
    largest: str,
    width: int,
    K: int,
    device: torch.device,
    settings: "Settings",
    seed: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    from fastgcn_ext.profiling.scaling import STAGES, Experiment
    from fastgcn_ext.profiling.units import parse_count

    if plot:
        check_writable(plot)
        image_format(plot)
    with measuring.stages(STAGES) as on_stage:
        found = Experiment(parse_count(largest), width, K, device, settings, seed, on_stage).run()
    try:
        print_json(found.as_dict()) if as_json else _print_scaling(found)
    finally:  # even if stdout has been closed
        if plot:
            from fastgcn_ext.profiling import plots

            save_figure(plot, plots.scaling(found), dpi=90)
            console(stderr=True).print(f"Wrote {plot}")


def _print_scaling(found: "Scaling") -> None:
    from fastgcn_ext.profiling import tables

    out = console()
    out.print(str(found.machine))
    print_table(*tables.scaling(found), names=2)
    out.print(
        "The band graph is as large as the random one, but reads memory in order.",
        style="dim",
    )
    for sweep in found.sweeps:
        out.print(f"In {sweep.variable} ({sweep.fixed}): {sweep.verdict}.")
    out.print(
        f"The times {'agree' if found.agrees else 'do not agree'} with O(K|E|F).", style="bold"
    )
