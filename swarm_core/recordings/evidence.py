"""What only a recording can be asked: is it long enough, steady, and of one kind throughout?"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from swarm_core.arrays import Array
from swarm_core.dynamics.passage import passage_times
from swarm_core.inference.checks import Check, Passages
from swarm_core.inference.increments import variance
from swarm_core.inference.jackknife import weighted_mean, widely_seen
from swarm_core.inference.measured import Measured
from swarm_core.inference.prediction import Prediction
from swarm_core.inference.tallies import Tallies
from swarm_core.inference.verdict import Advice
from swarm_core.recordings.counting import Blocks
from swarm_core.recordings.passages import compared_times, counted_times

ADVICE = Advice(
    more_data="Record for longer, or add tracks.",
    longer_lags="Use longer lags if you gave any, or else record longer tracks.",
    shorter_lags="Record at a higher frame rate.",
    other_variable="Try another variable: this one may depend on a hidden one, such as a velocity.",
    no_passages=(
        "No passage time: a range was seldom or never reached or, with no equation to correct "
        "them, noise and gaps would bias the count."
    ),
    steadier="Record for longer or add tracks; if the values drift, take the trend out first.",
    step="frame",
)
REMEMBERED = 0.5
PARTS = 16  # of a track, in which a trend is looked for
CHANCE = 1e-3  # that a steady recording's blocks scatter more than is allowed
LEAST_FLICKER = 0.3  # of what rounding would add to the mean square of one frame, and not of two
LEAST_TIMED, MOST_NOISE = 0.95, 0.05  # for a plain count of passages to be right


@dataclass(frozen=True)
class RecordedSource:
    """A recording, as the `Source` of its tallies. `ranges` are those of a passage."""

    blocks: Blocks
    tallies: Tallies
    ranges: Array | None
    notes: list[str]
    recorded, interval, advice, unweighed = True, 1, ADVICE, None
    _compared: dict[int, Passages] = field(default_factory=dict)

    @property
    def length(self) -> float:
        return len(self.blocks.values)

    def on_levels(self, measured: Measured) -> bool:
        """Rounding leaves even levels, between which a slowly moving value flickers."""
        increments = measured.increments
        if not (levels := increments.cells.axis.levels) or list(increments.lags[:2]) != [1, 2]:
            return False
        gaps, (one, two) = np.diff(levels), increments.mean_square()[0, :2]
        if gaps.max() > 1.5 * gaps.min():
            return True
        # This is zero for any reversible Markov chain.
        flicker = (
            2 * (one - weighted_mean(increments.first[0, 0] ** 2, increments.weight[0, 0])) - two
        )
        rounding = min(gaps.min() ** 2 / 6, (2 - 2**0.5) * one)
        return bool(abs(flicker) < LEAST_FLICKER * rounding)

    def checks(self, measured: Measured, prediction: Prediction | None) -> list[Check]:
        lags, correlation = measured.increments.lags, measured.correlation[0]
        # A memory that outlasts the lags counts too, whatever the equation says.
        lasting = -lags[-1] / np.log(correlation[-1]) if correlation[-1] > REMEMBERED else 1.0
        fitted = prediction.relaxation_time if prediction else measured.relaxation_time
        time = np.fmax(fitted[0], lasting if lasting > 0 else np.inf)
        held = self.tallies["occupancy"].sum(axis=(1, 2))
        frames = held.sum()
        checks = [
            Check("record_length", time / frames, {"spans": frames / time}),
            Check("rare_visits", held[:, ~widely_seen(held)].sum() / frames),
        ]
        if not measured.increments.period:
            checks.append(self._trend)
        if not measured.increments.cells.axis.levels:
            sample = self.blocks.sample
            ends = np.isin(sample, [sample.min(), sample.max()]).sum() - 2
            checks.append(Check("saturation", ends / len(sample)))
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
            times = passage_times(prediction.equation.chain, self.ranges)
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
        apart, scatter = np.abs(means - late.mean()), late.std(ddof=1)
        # A transient fades from the start on and leaves the rest steady, unlike a random walk.
        shift = np.nan_to_num((apart[0] - 5 * scatter) / spread) * (scatter < spread / 2)
        lasting = np.logical_and.accumulate(apart > 2 * scatter).sum()
        return Check("trend", max(shift, 0), {"share": min(lasting + 1, PARTS // 2) / PARTS})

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
