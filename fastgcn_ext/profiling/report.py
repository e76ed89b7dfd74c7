"""A profile as one HTML file that needs nothing else."""

import base64
import io
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure

from fastgcn_ext.profiling import findings, plots
from fastgcn_ext.profiling.profile import Profile
from fastgcn_ext.profiling.rows import Row


def to_html(profile: Profile) -> str:
    split = {n: (p.sparse_seconds, p.dense_seconds) for n, p in findings.passes(profile).items()}
    figures = {
        "Graph": {
            "Degree distribution": plots.degrees(profile.anatomy.degrees.histogram),
            "Density of the matrix": plots.density(profile.picture, profile.anatomy.nodes),
        },
        "Where the time goes": {
            "Time split": plots.time_split(split),
            "Roofline": _roofline(profile),
        },
    }
    text = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return template.render(
        title=findings.title(profile),
        conditions=findings.conditions(profile),
        answer=findings.answer(profile),
        sections=findings.sections(profile),
        figures=figures,
        embed=_as_base64_svg,
    )


def _as_base64_svg(figure: Figure) -> str:
    figure.savefig(image := io.BytesIO(), format="svg", dpi=90)
    return base64.b64encode(image.getbuffer()).decode()


def _roofline(profile: Profile) -> Figure:
    bandwidth = profile.machine.bandwidth

    def point(row: Row, operations: int) -> tuple[float, float]:
        rate = operations / row.ours.seconds
        return rate / (row.floor_share * bandwidth), rate

    product = profile.product
    points = {product.work: point(product, 2 * product.entries * profile.features)}
    points |= {cost.row.work: point(cost.row, cost.operations) for cost in profile.layers}
    return plots.roofline(bandwidth, profile.arithmetic_rate, points)
