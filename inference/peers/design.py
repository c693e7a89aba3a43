"""What acts on opinions: peers, sources, and covariates of listeners, speakers and rounds."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.files import list_names
from swaynet.inference.peers.hearing import Everyone, Hearing, Tied
from swaynet.inference.peers.model import WAVERING, Hint, Pull, Terms
from swaynet.inference.peers.study import Study, numbers

Floats = NDArray[np.float64]
SPEAKER = "speaker:"
EARLIER = "earlier influence"
ABSENCE = "absence"
MOST_EFFECTS = 20
# Effects that are tested beside the fitted model, each with the terms that it needs. A wild answer
# is far from all that she hears, and she comes back from it anyway: "extremity" allows for that.
CHECKS = {"distance": ("distance", "extremity"), "placebo": ("placebo",)}
RESERVED = ("peers", "anchor", "distance", "placebo", "confirmation", "novelty", "opinion", "heard")


@dataclass(frozen=True)
class Covariate:
    """A column, or one of its categories, with the mean and spread that make it standard."""

    column: Hashable
    of_speaker: bool
    category: Hashable = None
    centre: float = 0.0
    spread: float = 1.0

    @property
    def name(self) -> str:
        """The name of its effect."""
        category = "" if self.category is None else f"[{self.category}]"
        return f"{SPEAKER * self.of_speaker}{self.column}{category}"

    def spread_out(self, study: Study) -> Floats:
        """Return its standard value in each cell. A gap takes her last value, or else her next."""
        if self.column not in study.table:
            raise ValueError(f"the answers have no column {self.column!r}, a covariate of the fit")
        cells = study.table[self.column]
        if self.category is not None:
            values = (cells == self.category).astype(float).where(cells.notna()).to_numpy()
        elif self.column == "time":
            values = study.clock.step.astype(float)
        else:
            values = numbers(study.table, self.column)
        grid = pd.DataFrame(study.spread_out(values)).ffill().bfill().to_numpy()
        return (np.ascontiguousarray(grid) - self.centre) / self.spread


def read_covariates(study: Study, names: Sequence[Hashable]) -> list[Covariate]:
    """Return the covariates of these names, with one for each category but the first."""
    table, columns = study.table, []
    found: list[Covariate] = []
    for name in [names] if isinstance(names, str) else names:
        of_speaker = name not in table and str(name).startswith(SPEAKER)
        column = str(name).removeprefix(SPEAKER).strip() if of_speaker else name
        if column not in table:
            raise ValueError(
                f"the covariate {column!r} is not a column of the answers; "
                f"theirs are {list_names(table.columns, most=25)}"
            )
        if column in RESERVED:
            raise ValueError(f"a covariate cannot be called {column!r}; rename the column")
        if of_speaker and study.circle is None:
            raise ValueError(f"the covariate {name!r} needs ties, to tell who the speakers are")
        cells, categories = table[column], [None]
        if cells.nunique() < 2:
            raise ValueError(f"the covariate {column!r} is constant, so it can have no effect")
        numeric = pd.api.types.infer_dtype(cells) in _NUMERIC
        if column != "time" and not numeric:
            categories = pd.Categorical(cells).remove_unused_categories().categories[1:].tolist()
        if len(found) + len(categories) > MOST_EFFECTS:
            raise ValueError(
                f"with the covariate {column!r}, which takes {cells.nunique():,} values, there are "
                f"more than the limit of {MOST_EFFECTS} effects"
            )
        for category in categories:
            covariate = Covariate(column, of_speaker, category)
            grid = covariate.spread_out(study)
            if (blank := np.isnan(grid[0]) & study.moves.any(0)).any():
                agent = study.agents[study.agent[blank]].tolist()[0]
                raise ValueError(
                    f"the covariate {column!r} has no value for agent {agent!r}; fill it in, or "
                    "leave out those who lack it"
                )
            used = grid[study.moves & _hears(study).astype(bool)]
            if not len(used) or np.ptp(used) == 0:
                raise ValueError(
                    f"the covariate {covariate.name!r} is constant among those who hear someone "
                    "and answer again, so it can have no effect"
                )
            columns.append((used - used.mean()) / used.std())
            found.append(replace(covariate, centre=float(used.mean()), spread=float(used.std())))
            alike = [c for c, k in zip(columns, found, strict=True) if k.of_speaker == of_speaker]
            if np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(alike)))[0] < 1e-9:
                raise ValueError(
                    f"the covariate {covariate.name!r} follows from those before it; leave one out"
                )
    return found


_NUMERIC = ("integer", "floating", "mixed-integer-float", "boolean", "decimal")


def _shown(study: Study) -> Floats | None:
    if "heard" not in study.table or study.table["heard"].isna().all():
        return None
    if study.outcome == "adoption":
        return study.spread_out(numbers(study.table, "heard"))
    return study.points("heard")


def _hears(study: Study) -> Floats:
    if (shown := _shown(study)) is not None:
        return 1.0 * ~np.isnan(shown)
    assert study.circle is not None
    return study.circle.mean(np.ones(study.shape)).round()


@dataclass(frozen=True)
class Absence:
    """What it says of each lane at each step that she answers, or does not."""

    tilt: Floats  # As it would be if absence followed the very answer.
    share: float  # How far it does, and not the record. This is the value of `ABSENCE`.
    limits: tuple[float, float]  # The least and the most that the data allow.
    clear: bool  # Whether who answers is plainly not left to chance.


@dataclass(frozen=True)
class Design:
    """What reaches each lane after each step. Arrays are (n_steps, n_lanes)."""

    circle: Hearing | None
    hears: Floats  # 1 where she hears someone, and else 0.
    shown: Floats | None = None
    listeners: Mapping[str, Floats] = field(default_factory=dict)
    speakers: Mapping[str, Floats] = field(default_factory=dict)
    source: Floats | None = None  # What a source said, with NaN where it did not reach her.
    half_range: Floats | None = None  # (n_lanes,): half the length of her scale.
    strangers: NDArray[np.intp] | None = None  # (n_lanes,): who stands in for her in the placebo.
    alike: Hearing | None = None  # The ties that tell who is like whom, if not those of ``circle``.
    absence: Absence | None = None

    @staticmethod
    def of(study: Study, covariates: Sequence[Covariate], ends: Sequence[float] | None) -> "Design":
        """Lay out a study's design. ``ends`` are those of the scale, which sources need."""
        grids: dict[bool, dict[str, Floats]] = {False: {}, True: {}}
        for covariate in covariates:
            grids[covariate.of_speaker][covariate.name] = np.nan_to_num(covariate.spread_out(study))
        design = Design(study.circle, _hears(study), _shown(study), grids[False], grids[True])
        if ends is None or "source" not in study.table:
            return design
        halves = np.array([np.ptp(scale.point(np.array(ends))) / 2 for scale in study.scales])
        return replace(design, source=study.points("source"), half_range=halves[study.run])

    @property
    def whole_group(self) -> bool:
        """Whether each hears the rest of her group."""
        return self.shown is None and isinstance(self.circle, Everyone)

    def at(self, t: int) -> "Design":
        """Return the design of one step."""
        now = slice(t, t + 1)
        return Design(
            self.circle and self.circle.at(t),
            self.hears[now],
            None if self.shown is None else self.shown[now],
            {name: grid[now] for name, grid in self.listeners.items()},
            {name: grid[now] for name, grid in self.speakers.items()},
            None if self.source is None else self.source[now],
            self.half_range,
        )

    def heard(self, spoken: Floats) -> Floats:
        """Return what each hears, or 0 where she hears nobody."""
        if self.shown is not None:
            return np.nan_to_num(self.shown)
        assert self.circle is not None
        return self.circle.mean(spoken)

    def terms(self, own: Floats, spoken: Floats) -> Terms:
        """Return the pulls of peers and sources, and what covariates do by themselves."""
        hears, heard = self.hears, self.heard(spoken)
        pulls, levels = {"peers": Pull(hears, heard)}, dict(self.listeners)
        for name, value in self.listeners.items():
            pulls[name] = Pull(hears * value, heard * value)
        for name, value in self.speakers.items():
            assert self.circle is not None
            pulls[name] = Pull(self.circle.mean(value), self.circle.mean(value * spoken))
            levels[name] = pulls[name].weight
            levels.setdefault(name.removeprefix(SPEAKER), value)
        hints: dict[str, Hint] = {WAVERING: {"drift": (heard - hears * own) ** 2}}
        for name, value in levels.items():
            hints[f"{name}: anchor"] = {"anchor": value[0]}
            hints[f"{name}: push"] = {"push": value}
        for name, value in self.listeners.items():  # Else a wider spread would pass for a weight.
            hints |= {f"{name}: {at}": {at: value} for at in ("firmness", "noise", "change")}
            hints |= {f"{name}: {at}": {at: value[0]} for at in ("anchor spread", "start spread")}
        if self.source is not None and self.half_range is not None:
            reached, said = ~np.isnan(self.source), np.nan_to_num(self.source)
            expected = np.where(hears > 0, heard, own)
            for name, weight in (  # Equations (2) and (3).
                ("confirmation", reached * (2 - np.abs(own - said) / self.half_range)),
                ("novelty", reached * np.abs(expected - said) / self.half_range),
            ):
                pulls[name] = Pull(weight, weight * said)
        return Terms(pulls, hints)

    def earlier(self, anchors: Floats, hindsight: bool = True) -> Terms:
        """Return the terms for the part of the peers' weight that was spent before the first wave.

        Her anchor then stands for where that influence has brought her. What departs from her
        peers' usual opinion moves her in full, but their usual opinion draws her less, or not at
        all. Without ``hindsight``, the terms of each step rest on what was shown up to then.
        """
        if self.shown is None:
            assert self.circle is not None
            had, usual = self.hears[0], self.circle.first.mean(anchors)
        else:
            usual = pd.DataFrame(self.shown).expanding().mean().to_numpy()
            had, usual = self.hears, np.nan_to_num(usual[-1] if hindsight else usual) * self.hears
        had = np.broadcast_to(had, usual.shape)
        hints = {EARLIER: {"hold": had, "push": -usual}}
        for name, grid in (*self.listeners.items(), *self.speakers.items()):
            value = np.broadcast_to(grid[0] - grid[0].mean(), usual.shape)
            weight, target = had * value, usual * value
            if name in self.speakers and self.circle:
                weight, target = map(self.circle.first.mean, (value, value * anchors))
            hints[f"{name}: {EARLIER}"] = {"hold": weight, "push": -target}
        return Terms({}, hints)

    def checks(self, study: Study, own: Floats, spoken: Floats) -> dict[str, Pull]:
        """Return the pulls of `CHECKS`."""
        heard, hears = self.heard(spoken), self.hears
        middle, checks = Everyone(study.run).mean(own), {}
        if self.shown is not None:
            checks["distance"] = Pull(np.abs(heard - own) * hears, np.abs(heard - own) * heard)
        elif isinstance(self.circle, Tied):
            checks["distance"] = Pull(*self.circle.far_pull(own, spoken))
        if checks:  # If she hears her whole group, distance and extremity are one.
            checks["extremity"] = Pull(np.abs(middle - own), np.abs(middle - own) * middle)
        if self.strangers is not None:
            swapped = hears[:, self.strangers], heard[:, self.strangers]
            if isinstance(self.circle, Tied) and self.shown is None:
                swapped = hears, self.circle.mean(spoken[:, self.strangers])
            checks["placebo"] = Pull(*swapped)
        return checks


def draw_strangers(study: Study, design: Design, rng: np.random.Generator) -> NDArray | None:
    """Pair each lane with another of her run: of another group, if she hears all of her own."""
    n = len(study.run)
    if design.whole_group:
        if not study.grouped:
            return None
        key = rng.permutation(study.crowd.max() + 1)[study.crowd].astype(float)
    else:
        key = rng.random(n)
    order: NDArray[np.intp] = np.lexsort((key, study.run))
    runs, strangers = study.run[order], np.empty(n, np.intp)
    first, sizes = np.searchsorted(runs, runs), np.bincount(runs)[runs]
    strangers[order] = order[
        first + np.mod(np.arange(n) - first + sizes // 2, sizes, dtype=np.intp)
    ]
    return strangers
