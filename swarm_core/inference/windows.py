"""What is fitted: the moments of the increments that start in each of many Gaussian windows.

A blur only widens such a window, so it is exact however large, and it may be negative. Moments,
unlike counts of end bins, are also right when a step is far shorter than the mesh's spacing.
"""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.equation import Equation
from swarm_core.inference.increments import Increments
from swarm_core.inference.jackknife import weighted_mean
from swarm_core.inference.measured import Measured
from swarm_core.inference.splines import Splines
from swarm_core.inference.whitening import Whitening
from swarm_core.kernels.jit import kernel

# A window's least standard deviation, in nodes, cells and blurs.
NODES_WIDE, CELLS_WIDE, BLURS_WIDE, NEGATIVE_BLURS_WIDE = 2.2, 0.75, 0.85, 1.7
WIDEST = 0.1  # of the mesh
SPACING = 1.4  # of windows, in standard deviations
REACH = 6.0
TAIL_POINTS = -np.log((np.arange(16) + 0.5) / 16)
FEWEST_PAIRS, FEWEST_BLOCKS = 30, 3.5
MOST_CUT = 0.03  # the share of its starts that may lie past the cells
RAREST, ENERGY_SCALE = 0.02, 0.25
MOST_LOST = 0.02  # the share of a window's bursts that may escape
# No mesh or spline is truer than this, so more data must not pull harder.
MEAN_FLOOR, VARIANCE_FLOOR, ENERGY_FLOOR = 0.005, 0.004, 0.003


class Windows:
    """The statistics at some of the lags, each in units of its sampling error.

    `blur` is a guess at each node, which sets how much detail can be seen.
    """

    def __init__(self, splines: Splines, measured: Measured, fitted: slice, blur: Array) -> None:
        increments, lost = measured.increments, measured.lost
        self.splines, self.lags = splines, increments.lags[fitted]
        self.mesh = mesh = splines.mesh
        weight, count, first, second = (
            by[:, fitted][..., mesh.members]
            for by in (increments.weight, increments.count, increments.first, increments.second)
        )
        self.step = np.maximum(second[0, 0] - first[0, 0] ** 2, 0)
        if mesh.rounded_to is None:
            self._lay_out(increments, blur)
            self.shapes = self._heights(mesh.centres)
        else:  # each level is a window
            self.centres, self.widths = mesh.centres, mesh.cell_widths
            self.shapes = np.eye(len(mesh.centres))

        mass = weight @ self.shapes
        mean, square = ((weight * by) @ self.shapes / mass for by in (first, second))
        # Rescaled, as the squares of weights 100 kT up would underflow.
        share = weight[0, :, :, None] * self.shapes / mass[0, :, None]
        pairs = 1 / np.einsum("lcw,lc->lw", share**2, 1 / count[0].clip(min=1))
        escaping = np.einsum("lcw,lc->lw", share, lost[fitted][:, mesh.members])
        # The many overlapping pairs of one excursion would pass for a precise measurement.
        by_block = increments.count_by_block[:, fitted][..., mesh.members] @ self.shapes
        blocks = by_block.sum(axis=0) ** 2 / (by_block**2).sum(axis=0)
        enough = (pairs >= FEWEST_PAIRS) & (blocks >= FEWEST_BLOCKS) & (escaping <= MOST_LOST)
        whole = mass[0, 0] >= (1 - MOST_CUT) * self.smoothed(increments.weight[0, fitted][0])
        self.usable = enough & whole
        self._mean = np.nan_to_num(mean[0])
        spread = square[0] - mean[0] ** 2
        statistics = self._statistics(mean, square, self.smoothed(measured.density))

        lasting = lost[-1, mesh.members] @ share[0] <= MOST_LOST
        joined = (enough[0] & lasting)[1:] & (enough[0] & lasting)[:-1]
        # The scales are misfits that would lose equal information about the pairs, as they occur.
        rarity = (mass[0, :1] / mass[0, 0].max()).clip(min=RAREST) ** -0.5
        neighbours = 1 / pairs[:1, 1:] + 1 / pairs[:1, :-1]
        parts = [
            (self.usable, spread / pairs, MEAN_FLOOR * mean[0], spread**0.5 * rarity),
            (
                self.usable,
                spread**2 / pairs,
                VARIANCE_FLOOR * spread,
                2**0.5 * spread * rarity,
            ),
            (joined[None], neighbours, np.array(ENERGY_FLOOR), ENERGY_SCALE * rarity[:, 1:]),
        ]
        self._whitenings = [
            Whitening(by, *part) for by, part in zip(statistics, parts, strict=True)
        ]
        self.scales = np.concatenate([whitening.scales for whitening in self._whitenings])
        self.measured = self._whitened(statistics)

    def smoothed(self, by_cell: Array) -> Array:
        """The weight in each window."""
        weight = by_cell[..., self.mesh.members] @ self.shapes
        for tail in self.mesh.tails:
            heights = self._heights(tail.edge + tail.decay * TAIL_POINTS).mean(axis=0)
            weight += by_cell[..., tail.cells].sum(axis=-1, keepdims=True) * heights
        return np.asarray(weight)

    def predicted(self, parameters: Array) -> Array:
        """As `measured`, over (version, statistic)."""
        equation = self.splines.equation(self.splines.profiles(parameters))
        return self._whitened(self._statistics(*self.expected(equation)))

    def expected(self, equation: Equation, lags: int | None = None) -> tuple[Array, Array, Array]:
        """Two moments over (version, lag, window), and the weight over (version, window).

        Only the first so many `lags` are computed.
        """
        chain, middle = equation.chain, self.mesh.low + self.mesh.length / 2
        ends = chain.expect(equation.observed(middle), self.lags[:lags])
        if equation.levels is not None:
            starts, level = chain.probability[..., None] * equation.readings, self.centres - middle
            first, second = ends.transpose(1, 2, 0, 3) @ starts / starts.sum(axis=1, keepdims=True)
            return first - level, second - 2 * level * first + level**2, starts.sum(axis=1)
        nodes, centres, period = chain.nodes - middle, self.centres - middle, chain.period or 0.0
        mass = np.zeros((len(centres), len(equation.blur)))
        moments = np.zeros((len(centres), len(ends), 2, len(equation.blur)))
        for share, blur in equation.mixture:
            weight, blur = (np.array(by.T, order="C") for by in (share * chain.probability, blur))
            _add_starts(
                nodes, weight, blur, ends.swapaxes(-1, -2), centres, self._variances, period,
                mass, moments,
            )  # fmt: skip
        mean, square = (moments / mass[:, None, None]).transpose(2, 3, 1, 0)
        return mean, square, mass.T * self.widths

    def _whitened(self, statistics: list[Array]) -> Array:
        return np.hstack(
            [whiten(by) for whiten, by in zip(self._whitenings, statistics, strict=True)]
        )

    def _heights(self, q: Array) -> Array:
        """Over (point, window)."""
        apart, period = q[:, None] - self.centres, self.mesh.period
        apart = apart - period * np.rint(apart / period) if period else apart
        return np.asarray(np.exp(-((apart / self.widths) ** 2) / 2))

    def _lay_out(self, increments: Increments, blur: Array) -> None:
        """Windows are as narrow as the mesh, the cells and the blur allow."""
        mesh, stretch = self.mesh, self.mesh.stretch(self.mesh.centres)
        weight = increments.weight[0, 0, mesh.members]
        blur = np.interp(mesh.centres, mesh.nodes, blur)
        room = np.where(blur > 0, BLURS_WIDE**2 * blur, -(NEGATIVE_BLURS_WIDE**2) * blur)
        least = max(
            0 if mesh.on_levels else NODES_WIDE / len(mesh.nodes),
            np.sqrt(weighted_mean(room / stretch**2, weight)),
        )
        widths = np.maximum(min(least, WIDEST) * stretch, CELLS_WIDE * mesh.cell_widths)
        along = np.append(0, (mesh.cell_widths / widths).cumsum())
        count = max(round(along[-1] / SPACING), 3)
        self.centres = np.interp((np.arange(count) + 0.5) / count * along[-1], along, mesh.edges)
        self.widths = np.interp(self.centres, mesh.centres, widths)
        # A cell takes the window's height at its centre, which widens the window a little.
        box = np.interp(self.centres, mesh.centres, mesh.cell_widths) ** 2 / 12
        self._variances = self.widths**2 + (0 if mesh.discrete else box)

    def _statistics(self, mean: Array, square: Array, mass: Array) -> list[Array]:
        """The second is about the measured mean, which parts its error from the first's."""
        return [mean, square - 2 * self._mean * mean, np.diff(np.log(mass))[:, None]]


@kernel()
def _add_starts(
    nodes: Array,
    probability: Array,
    blur: Array,
    ends: Array,
    centres: Array,
    variances: Array,
    period: float,
    mass: Array,
    moments: Array,
) -> None:
    """Add to each window's `mass` (window, version) and `moments` (window, lag, 2, version)."""
    lags, versions, turn = len(ends), probability.shape[1], 2 * np.pi / period
    # Each moment is linear in the two end functions: a factor for each, and a constant.
    factors = np.zeros((6, versions))
    for w in range(len(centres)):
        for i in range(len(nodes)):
            apart = centres[w] - nodes[i]
            apart -= period * np.rint(apart / period) if period else 0.0
            if apart**2 > REACH**2 * (variances[w] + max(blur[i, 0], 0.0)):
                continue
            for v in range(versions):
                blurred = max(blur[i, v], -0.9 * variances[w])
                share = blurred / (variances[w] + blurred)
                # Given the window, the observed start is normal, with this mean and variance.
                start, unsure = nodes[i] + share * apart, share * variances[w]
                total = variances[w] + blurred
                weight = probability[i, v] * np.exp(-(apart**2) / (2 * total)) / np.sqrt(total)
                mass[w, v] += weight
                if period:
                    size = weight * np.exp(-unsure * turn**2 / 2) / turn
                    sine, cosine = size * np.sin(turn * start), size * np.cos(turn * start)
                    factors[0, v], factors[1, v] = cosine, -sine
                    factors[3, v], factors[4, v] = -2 * sine / turn, -2 * cosine / turn
                    factors[5, v] = 2 * weight / turn**2
                else:
                    factors[0, v], factors[2, v] = weight, -weight * start
                    factors[3, v], factors[4, v] = -2 * weight * start, weight
                    factors[5, v] = weight * (start**2 + unsure)
            for k in range(lags):
                one, other = ends[k, 0, i], ends[k, 1, i]
                for m in range(2):
                    summed = moments[w, k, m]
                    a, b, c = factors[3 * m], factors[3 * m + 1], factors[3 * m + 2]
                    for v in range(versions):
                        summed[v] += a[v] * one[v] + b[v] * other[v] + c[v]
