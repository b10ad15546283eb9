"""What only a recording can be asked: is it long enough, steady, and of one kind throughout?"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from swarm_core.arrays import Array
from swarm_core.dynamics.passage import passage_times
from swarm_core.inference.checks import Check, Passages
from swarm_core.inference.increments import variance
from swarm_core.inference.jackknife import widely_seen
from swarm_core.inference.measured import Measured
from swarm_core.inference.prediction import Prediction
from swarm_core.inference.tallies import Tallies
from swarm_core.inference.verdict import Advice
from swarm_core.recordings.counting import Blocks
from swarm_core.recordings.passages import compared_times, counted_times

ADVICE = Advice(
    more_data="Record for longer, or add tracks.",
    longer_lags="Record longer tracks, so that longer lags can be used.",
    shorter_lags="Record at a higher frame rate.",
    other_variable="Try another variable: this one may depend on a hidden one, such as a velocity.",
    step="frame",
)
PARTS = 16  # of a track, in which a trend is looked for
CHANCE = 1e-3  # that a steady recording's blocks scatter more than is allowed
UNROUNDED_GROWTH = 1.8  # from one frame to two, in the mean square; flicker makes it 1.4
MOST_LEVELS = 64
LEAST_TIMED, MOST_NOISE = 0.95, 0.05  # for a plain count of passages to be right


@dataclass(frozen=True)
class RecordedSource:
    """A recording, as the `Source` of its tallies. `ranges` are those of a passage."""

    blocks: Blocks
    tallies: Tallies
    ranges: Array | None
    dt: float
    notes: list[str]
    recorded, interval, advice, unweighed = True, 1, ADVICE, None
    _compared: dict[int, Passages] = field(default_factory=dict)

    def on_levels(self, measured: Measured) -> bool:
        increments = measured.increments
        levels, squares = increments.cells.axis.levels, increments.mean_square()[0]
        if not levels or len(levels) > MOST_LEVELS or list(increments.lags[:2]) != [1, 2]:
            return False
        hops = squares[0] < np.diff(levels).min() ** 2
        return bool(hops and squares[1] > UNROUNDED_GROWTH * squares[0])

    def checks(self, measured: Measured, prediction: Prediction | None) -> list[Check]:
        lags, correlation = measured.increments.lags, measured.correlation[0]
        if prediction:
            time = prediction.relaxation_time[0]
        else:
            time = np.fmax(
                measured.relaxation.time[0], -lags[0] / np.log(correlation[0].clip(0.01))
            )
        held = self.tallies["occupancy"].sum(axis=(1, 2))
        frames = held.sum()
        checks = [
            Check("record_length", time / frames, {"spans": frames / time}),
            Check("rare_visits", held[:, ~widely_seen(held)].sum() / frames),
        ]
        if not measured.increments.period:
            checks.append(self._trend)
        if prediction:
            checks += [
                Check("track_length", time / lags[-1]),
                self._unlike_means(measured, prediction),
                self._unlike_steps(measured, prediction),
            ]
        return checks

    def passages(self, prediction: Prediction) -> Passages | None:
        if self.ranges is None:
            return None
        if (first := int(prediction.lags[0])) not in self._compared:
            counted, simulated = compared_times(self.blocks, self.ranges, prediction)
            self._compared[first] = Passages(counted, simulated, simulated)
        return self._compared[first]

    def passage_times(self, measured: Measured, prediction: Prediction | None) -> Array | None:
        """The equation's, or else a plain count where nothing biases one."""
        if self.ranges is None:
            return None
        counted, timed = counted_times(self.blocks, self.ranges)
        if prediction:
            times = passage_times(prediction.equation.chain, self.ranges, self.on_levels(measured))
            return np.where(np.isfinite(counted[0]), times, np.nan)
        squares, lags = measured.increments.mean_square()[0], measured.increments.lags
        noise = 0.0
        if len(lags) > 1:
            noise = (squares[0] - (squares[1] - squares[0]) * lags[0] / (lags[1] - lags[0])) / 2
        apart = self.ranges[:, 0].max() - self.ranges[:, 1].min()
        return np.where(
            (timed >= LEAST_TIMED) & (noise < (MOST_NOISE * apart) ** 2), counted, np.nan
        )

    def remarks(self, measured: Measured) -> list[str]:
        return self.notes

    @cached_property
    def _trend(self) -> Check:
        """The mean along the tracks, against its scatter in their second half."""
        blocks = self.blocks
        track = np.searchsorted(blocks.starts, blocks.drawn, "right") - 1
        lengths = np.diff(blocks.starts)[track]
        part = (blocks.drawn - blocks.starts[track]) * PARTS // lengths
        means = np.bincount(part, blocks.sample, PARTS) / np.bincount(part, minlength=PARTS)
        late, spread = means[PARTS // 2 :], blocks.sample[part >= PARTS // 2].std()
        shifts = np.nan_to_num((np.abs(means - late.mean()) - 5 * late.std(ddof=1)) / spread)
        # A transient fades from the start on; a rare excursion may come at any time.
        lasting = int(
            np.logical_and.accumulate(np.abs(means - late.mean()) > 2 * late.std(ddof=1)).sum()
        )
        start = min(lasting + 1, PARTS // 2) / PARTS * np.median(lengths) * self.dt
        return Check(
            "trend",
            max(shifts[0], 0),
            {
                "course": "starts with a trend",
                "remedy": f"Drop the start of each track: about the first {start:.2g} of its time.",
            },
        )

    def _unlike_means(self, measured: Measured, prediction: Prediction) -> Check:
        """The scatter of the blocks' means, beyond what the equation allows."""
        cells, period = measured.increments.cells, measured.increments.period
        held = self.tallies["occupancy"].sum(axis=(1, 2))[:, cells.bounded]
        q, frames = cells.centres[cells.bounded], held.sum(axis=1)
        total = variance(q, held.sum(axis=0), period)
        between = 1 - np.nan_to_num(variance(q, held, period)) @ frames / (total * frames.sum())
        spacing = len(self.blocks.values) / frames.sum()
        chance = (2 * prediction.relaxation_time[0] + spacing) / len(self.blocks.values)
        allowed = chance * chdtri(len(held) - 1, CHANCE)
        return Check("unlike_means", float(np.sqrt(max(between - allowed, 0))))

    def _unlike_steps(self, measured: Measured, prediction: Prediction) -> Check:
        """The scatter of the blocks' mean squared steps, given where each block was."""
        increments = measured.increments
        k = min(np.searchsorted(increments.lags, prediction.lags[0]) + 1, len(increments.lags) - 1)
        count, squares = (self.tallies[name][:, k] for name in ("count", "squared_displacement"))
        pairs, ratio = count.sum(axis=1), squares.sum(axis=1) / (count @ increments.square[0, k])
        scatter = np.nan_to_num(ratio - 1) ** 2 @ pairs / pairs.sum()
        # Rare long steps make a mean square scatter more.
        steps = self.blocks.steps(int(increments.lags[k]), increments.period) ** 2
        relative = max(steps.var() / steps.mean() ** 2, 2)
        allowed = (
            2
            * relative
            * increments.lags[k]
            / len(self.blocks.values)
            * chdtri(len(pairs) - 1, CHANCE)
        )
        return Check("unlike_steps", float(np.sqrt(max(scatter - allowed, 0))))
