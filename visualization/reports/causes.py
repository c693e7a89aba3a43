"""The part of a fit's report that shows its unseen common causes."""

from functools import partial
from typing import TYPE_CHECKING, Any

from swaynet.datasets import Scale
from swaynet.files import count, list_names
from swaynet.visualization.plots.causes import plot_causes
from swaynet.visualization.plots.matrices import plot_heatmap
from swaynet.visualization.reports.report import Plot, Report, Section

if TYPE_CHECKING:
    from swaynet.inference import CommonCauses


def causes_part(causes: "CommonCauses", scale: Scale) -> Report:
    """Return the sentences, plots and files on at least one cause, on the user's scale."""
    table = causes.table
    table["typical_push"] *= scale.unit
    finding = [
        f"Apart from any edges, {count(len(causes), 'unseen common cause')} "
        f"{'moves' if len(causes) == 1 else 'move'} the agents: "
        + "; ".join(_describe(causes, name, kind) for name, kind in table["looks_like"].items())
        + "."
    ]
    prompt, late = (scale.unit * part for part in (causes.loadings, causes.late_loadings))
    pushes = (scale.unit * causes.total_loadings * causes.course.std()).rename_axis("agent")
    by_agent = prompt.add_prefix("loading_")
    for lag in late.index.unique("lag"):
        by_agent[[f"loading_{name}_lag_{lag}" for name in late]] = late.loc[lag].to_numpy()
    by_agent = by_agent.join(causes.moved.add_prefix("moved_")).rename_axis("agent")
    plots = [
        Plot(
            "causes",
            "The course of each cause, as the agents' opinions reveal it.",
            partial(plot_causes, causes),
            (8, 1.4 + 1.1 * len(causes)),
        ),
        Plot(
            "loadings",
            "How far a typical rise of each cause pushes each agent's opinion.",
            partial(plot_heatmap, pushes.T.iloc[::-1], label="Push", center=0),
            (8, 2 + 0.4 * len(causes)),
            "Whom the causes move",
        ),
    ]
    text = "Something that is no agent and no source, but moves several agents at once."
    course = causes.course.add_prefix("cause_")
    if not any(course.index.names):
        course = course.rename_axis("time")
    files: dict[str, tuple[str, Any]] = {
        "causes.csv": ("The course of each common cause, in its long-run deviations.", course),
        "loadings.csv": ("What one unit of each cause adds, at once and at each lag.", by_agent),
    }
    values = {
        "causes": {
            "looks_like": table["looks_like"],
            "times": causes.course.index.to_flat_index(),
            "course": causes.course,
            "loadings": prompt,
            "total_loadings": scale.unit * causes.total_loadings,
            "delays": causes.delays,
            "moved": causes.moved,
        }
    }
    caveats = ["Causes that change at a like pace may be mixed; only their joint effect is known."]
    section = Section("Unseen common causes", text, plots, table.reset_index())
    return Report("", [], finding, caveats[: len(causes) - 1], [section], files, values.copy)


def _describe(causes: "CommonCauses", name: int, kind: str) -> str:
    moved, delays = causes.moved[name], causes.delays[name]
    if not moved.any():
        return kind
    whom = "for everyone" if moved.all() else f"clearly for {list_names(moved.index[moved])}"
    if delays.max() == delays.min():
        return f"{kind}, {whom}"
    last, delay = delays.index[delays == delays.max()], int(delays.max() - delays.min())
    return f"{kind}, {whom}, and {count(delay, 'step')} later for {list_names(last)}"
