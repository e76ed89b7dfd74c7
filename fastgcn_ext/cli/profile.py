"""`fastgcn profile`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fastgcn_ext.cli import measuring, options
from fastgcn_ext.cli.output import console, print_fields, print_json, print_table
from fastgcn_ext.data.atomic import atomic_write

if TYPE_CHECKING:
    from fastgcn_ext.profiling.profile import Profile


def profile(
    graph: Annotated[str, typer.Argument(help=measuring.GRAPH_HELP)],
    features: Annotated[
        int, typer.Option(min=1, callback=options.countable, help="Channels in and out of a layer.")
    ] = 16,
    K: measuring.Terms = 3,
    device: options.DeviceName = "cpu",
    dtype: measuring.DtypeName = "float32",
    report: Annotated[Path | None, typer.Option(help="Also write this HTML file.")] = None,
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
    """Find what a GCN or ChebNet costs on a graph, where the time goes and what to change."""
    from fastgcn_ext.profiling.profile import STAGES, profile_graph

    settings = measuring.settings(dtype, budget, memory)
    reading = options.reading_options(undirected, header, weights, text_ids, file_format)
    options.check_files({"report": report}, [graph])
    with measuring.stages(STAGES) as on_stage:
        place = options.parse_device(device)
        found = profile_graph(graph, features, K, place, settings, on_stage, seed=seed, **reading)
    try:
        print_json(found.as_dict()) if as_json else _print_summary(found)
    finally:  # even if stdout has been closed
        if report:
            _write_report(report, found)


def _write_report(path: Path, found: "Profile") -> None:
    from fastgcn_ext.profiling.report import to_html

    html = to_html(found).encode(errors="replace")
    with atomic_write(path) as stream:
        stream.write(html)
    console(stderr=True).print(f"Wrote {path}")


def _print_summary(found: "Profile") -> None:
    from fastgcn_ext.profiling import findings

    out = console()
    out.print(findings.title(found), style="bold")
    out.print(findings.conditions(found), style="dim")
    for section in findings.sections(found):
        out.print(f"\n{section.title}", style="bold underline")
        if not section.header:
            print_fields({row[0]: row[1] for row in section.rows})
        elif section.rows:
            print_table(section.header, section.rows)
        for note in section.notes:
            out.print(note, style="dim")
    out.print("\nIn short", style="bold underline")
    out.print("\n".join(findings.answer(found)))
