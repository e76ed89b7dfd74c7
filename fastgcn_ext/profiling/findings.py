"""A profile in words and tables, the same for the terminal and the HTML report."""

from dataclasses import dataclass, field

from fastgcn_ext.profiling import tables
from fastgcn_ext.profiling.anatomy import NEAR
from fastgcn_ext.profiling.layer_cost import Pass
from fastgcn_ext.profiling.profile import Profile
from fastgcn_ext.profiling.units import count, duration, ratio, size


@dataclass(frozen=True)
class Section:
    title: str
    header: list[str]  # empty for a list of names and values
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)


def title(profile: Profile) -> str:
    return profile.name + " (generated)" * profile.is_generated


def conditions(profile: Profile) -> str:
    return (
        f"{profile.features} features, K = {profile.K}, {profile.product.dtype}; {profile.machine}"
    )


def answer(profile: Profile) -> list[str]:
    """What each layer costs, and what to change."""
    lines = []
    for cost in profile.layers:
        passes = cost.forward, cost.backward
        sparse = sum(p.sparse_seconds for p in passes) / sum(p.seconds for p in passes)
        lines.append(
            f"{cost.row.work} takes {duration(cost.row.ours.seconds)} forward and backward, "
            f"{sparse:.0%} of it sparse work, and {size(cost.peak_bytes or cost.predicted_bytes)}."
        )
    advice = [trial.advice for trial in profile.trials if trial.advice]
    return lines + (advice or ["No change that was tried made it clearly faster."])


def sections(profile: Profile) -> list[Section]:
    return [_graph(profile), _time(profile), _split(profile), _memory(profile), _trials(profile)]


def _graph(profile: Profile) -> Section:
    graph, degrees = profile.anatomy, profile.anatomy.degrees
    hubs = zip(profile.hub_ids, degrees.hubs, strict=True)
    asymmetry = "no; the weights differ" if graph.reciprocity == 1 else None
    facts = {
        "size": f"{graph.nodes:,} nodes, {graph.entries:,} entries" + ", weighted" * graph.weighted,
        "in-degree": f"{degrees.minimum:,} to {degrees.maximum:,}; mean {degrees.mean:.1f}, "
        f"median {degrees.median:g}, 99th percentile {degrees.percentile_99:,.0f}",
        "skew": f"Gini {degrees.gini:.2f}; the top 1% of nodes have "
        f"{degrees.top_percent_share:.0%} of the entries",
        "hubs": ", ".join(f"{_printable(name)} ({degree:,})" for name, (_, degree) in hubs),
        "symmetric": "yes"
        if graph.symmetric
        else asymmetry or f"no; {graph.reciprocity:.1%} of entries have their reverse",
        "loops": f"{graph.loops:,}",
        "duplicates": f"{graph.duplicates:,}" + ", summed" * bool(graph.duplicates),
        "isolated": f"{graph.isolated:,}",
        "components": f"{graph.components:,}; the largest has {graph.largest_component:,} nodes",
        "locality": f"{graph.near_share:.0%} of entries join ids at most {NEAR:,} apart; "
        f"median gap {graph.median_gap:,.0f}",
        "lambda_max": "undefined: a node's degree is negative"
        if profile.lambda_max is None
        else f"at most {profile.lambda_max:.3f}",
    }
    return Section("Graph", [], [list(fact) for fact in facts.items()])


def _time(profile: Profile) -> Section:
    rows = [profile.product, *(cost.row for cost in profile.layers)]
    peers = tables.peers_of(rows)
    lines = [
        [
            row.work,
            duration(row.preparation_seconds),
            duration(row.ours.seconds),
            count(row.edges_per_second),
            f"{row.floor_share:.0%}",
            *(ratio(row.ratios.get(peer)) for peer in peers),
        ]
        for row in rows
    ]
    verb = "Generating" if profile.is_generated else "Reading"
    notes = [
        f"{verb} the graph took {duration(profile.reading_seconds)}.",
        "A layer's time is forward plus backward. Bandwidth is the compulsory bytes' rate as a "
        "share of a copy's. A ratio is the peer's time over ours.",
        *(f"{row.work}: {who} skipped, {why}." for row in rows for who, why in row.skipped.items()),
    ]
    if not profile.has_ordinary_weights:
        notes.append("Some weights are negative, zero or extreme, so the timings use weights of 1.")
    return Section("Time", ["", "prepare", "time", "edges/s", "bandwidth", *peers], lines, notes)


def passes(profile: Profile) -> dict[str, Pass]:
    return {
        f"{cost.row.work} {name}": part
        for cost in profile.layers
        for name, part in (("forward", cost.forward), ("backward", cost.backward))
    }


def _split(profile: Profile) -> Section:
    lines = [
        [name, *map(duration, (part.seconds, part.sparse_seconds, part.dense_seconds))]
        for name, part in passes(profile).items()
    ]
    note = "Sparse is the same products run alone; dense is the rest of the pass."
    return Section("Where the time goes", ["", "time", "sparse", "dense"], lines, [note])


def _memory(profile: Profile) -> Section:
    lines = [[c.row.work, size(c.predicted_bytes), size(c.peak_bytes)] for c in profile.layers]
    note = "The peak of the prepared graph, features, output and gradients together."
    return Section("Memory", ["", "predicted", "measured"], lines, [note])


def _trials(profile: Profile) -> Section:
    lines = [[t.change, t.measured_on, ratio(t.speedup)] for t in profile.trials if t.speedup]
    notes = [f"Not tried: {t.change}, {t.skipped}." for t in profile.trials if t.skipped]
    return Section("Changes tried", ["", "on", "speed"], lines, notes)


def _printable(name: object) -> str:
    """Control characters in a node's name would otherwise drive the terminal."""
    return str(name) if str(name).isprintable() else repr(name)
