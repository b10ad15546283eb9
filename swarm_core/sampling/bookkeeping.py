"""The weighted ensemble's loops over walkers, which run between bursts of the model."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import kernel

LEAST_PER_CELL = 8
SCOUTS_PER_CELL = 2
LIGHTEST = 1e-80  # a lighter cell is emptied, long before its weights could underflow


@kernel()
def follow_labels(
    trace: Array, ranges: Array, cell: Array, weight: Array, dwell: Array, arrivals: Array
) -> Array:
    """Label each walker by the range that it last visited, looking at every step of its trace.

    A cell's parity is its walkers' label. Adds the steps spent under each label, and the
    arrivals in the other range, to the row of the cell in which the walker started.
    """
    steps, count = trace.shape
    label = np.empty(count, np.int32)
    under_second = np.zeros(count, np.int32)
    changes = np.zeros(count, np.int32)
    for i in range(count):
        label[i] = cell[i] & 1
    low0, high0, low1, high1 = ranges[0, 0], ranges[0, 1], ranges[1, 0], ranges[1, 1]
    for step in range(steps):
        q = trace[step]
        for i in range(count):
            in_first = np.int32((q[i] >= low0) & (q[i] <= high0))
            in_second = np.int32((q[i] >= low1) & (q[i] <= high1))
            now = (label[i] | in_second) & (1 - in_first)
            under_second[i] += label[i]
            changes[i] += now ^ label[i]
            label[i] = now
    for i in range(count):
        row, first = cell[i], cell[i] & 1
        dwell[row, 0] += weight[i] * (steps - under_second[i])
        dwell[row, 1] += weight[i] * under_second[i]
        if changes[i]:
            arrivals[row, first] += weight[i] * ((changes[i] + 1) // 2)
            arrivals[row, 1 - first] += weight[i] * (changes[i] // 2)
    return label


@kernel()
def move(
    reached: Array,
    entered: Array,
    last_well: Array,
    labels: int,
    label: Array,
    cell: Array,
    weight: Array,
    flux: Array,
) -> None:
    """Give each walker its new cell, or -1 if it was lost, and add its weight to the flux."""
    for i in range(len(cell)):
        now = -1
        if reached[i] >= 0:
            now = entered[last_well[cell[i]], reached[i]] * labels + label[i]
        flux[cell[i], now] += weight[i]
        cell[i] = now


@kernel()
def resample(
    cell: Array, weight: Array, wanted: Array, walkers: int, position: Array
) -> tuple[Array, Array, Array]:
    """Systematic resampling within each cell, which keeps the cell's share of the weight.

    Half of the walkers go by weight and half are spread evenly over the wanted cells.
    `position` holds a uniform number for each cell. Returns parents, cells and weights.
    """
    total = np.zeros(len(wanted))
    for i in range(len(cell)):
        if cell[i] >= 0:
            total[cell[i]] += weight[i]
    alive, occupied = 0.0, 0
    for c in range(len(total)):
        alive += total[c]
        occupied += wanted[c] and total[c] > 0
    even = max(LEAST_PER_CELL, walkers // (2 * max(occupied, 1)))
    rate, each, room = np.zeros(len(total)), np.zeros(len(total)), 2
    for c in range(len(total)):
        if total[c] > LIGHTEST * alive:
            target = max(
                even if wanted[c] else SCOUTS_PER_CELL, int(total[c] / alive * walkers / 2 + 0.5)
            )
            rate[c], each[c] = target / total[c], total[c] / alive / target
            room += target + 1
    parent = np.empty(room, np.int64)
    count = 0
    for i in range(len(cell)):
        c = cell[i]
        if c >= 0:
            before = int(position[c])
            position[c] += weight[i] * rate[c]
            copies = int(position[c]) - before
            # Writing two copies unasked spares a branch that cannot be predicted.
            parent[count] = parent[count + 1] = i
            for extra in range(2, copies):
                parent[count + extra] = i
            count += copies
    new_cell, new_weight = np.empty(count, np.int32), np.empty(count)
    for i in range(count):
        new_cell[i] = cell[parent[i]]
        new_weight[i] = each[new_cell[i]]
    return parent[:count], new_cell, new_weight


@kernel()
def offer(
    bin_: Array,
    cell: Array,
    weight: Array,
    occupancy: Array,
    seen: Array,
    due: Array,
    holder: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Add walkers to the occupancy and to each bin's reservoir. Returns (slots, their walkers).

    Every slot of `holder` (bin, slot) stays an independent draw, by weight, from all that its
    bin has seen: slots turn over at a steady rate in the logarithm of the weight seen, so a bin
    needs only to know at what weight its next turnover is `due`.
    """
    size = holder.shape[1]
    flat = holder.reshape(-1)
    slots = np.empty(len(flat), np.int64)
    count = 0
    for i in range(len(cell)):
        if cell[i] < 0:
            continue
        b = bin_[i]
        occupancy[cell[i], b] += weight[i]
        seen[b] += weight[i]
        if seen[b] <= due[b]:
            continue
        if due[b] == 0:
            for slot in range(b * size, (b + 1) * size):
                flat[slot], slots[count] = i, slot
                count += 1
            due[b] = seen[b] * np.exp(-np.log(1 - rng.random()) / size)
        while seen[b] > due[b]:
            slot = b * size + int(rng.random() * size)
            if flat[slot] < 0:
                slots[count] = slot
                count += 1
            flat[slot] = i
            due[b] *= np.exp(-np.log(1 - rng.random()) / size)
    walkers = np.empty(count, np.int64)
    for k in range(count):
        walkers[k] = flat[slots[k]]
        flat[slots[k]] = -1
    return slots[:count], walkers
