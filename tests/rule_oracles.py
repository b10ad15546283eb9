"""One noiseless step of each bundled agent rule, in plain loops that are meant to be read.

`model` is any object with the rule's parameters as attributes. `group` is one replica: a dict of
arrays over agents. Each function returns the group a step later.
"""

import math

import numpy as np

SHORTEST_DIRECTION = 1e-6


def vicsek(model, group):
    x, y, u, v = (group[name] for name in "xyuv")
    after = {name: np.empty(len(x)) for name in "xyuv"}
    for i in range(len(x)):
        total_u = total_v = 0.0
        for j in range(len(x)):
            gap_x = math.remainder(x[j] - x[i], model.box)
            gap_y = math.remainder(y[j] - y[i], model.box)
            if math.hypot(gap_x, gap_y) < model.radius:
                total_u, total_v = total_u + u[j], total_v + v[j]
        angle = math.atan2(total_v, total_u)
        after["u"][i], after["v"][i] = math.cos(angle), math.sin(angle)
        after["x"][i] = (x[i] + model.speed * model.dt * math.cos(angle)) % model.box
        after["y"][i] = (y[i] + model.speed * model.dt * math.sin(angle)) % model.box
    return after


def locusts(model, group):
    x, u = group["x"], group["u"]
    after = {name: np.empty(len(x)) for name in "xu"}
    for i in range(len(x)):
        near = [
            u[j]
            for j in range(len(x))
            if abs(math.remainder(x[j] - x[i], model.box)) < model.radius
        ]
        mean = sum(near) / len(near)
        after["u"][i] = (mean + np.sign(mean)) / 2
        after["x"][i] = (x[i] + model.speed * model.dt * after["u"][i]) % model.box
    return after


def kolpas(model, group):
    x, u = group["x"], group["u"]
    r_orientation = model.r_repulsion + model.orientation_width
    r_attraction = r_orientation + model.attraction_width
    after = {name: np.empty(len(x)) for name in "xu"}
    for i in range(len(x)):
        crowded, away, along, toward = False, 0, u[i], 0
        for j in range(len(x)):
            if j == i:
                continue
            gap = x[j] - x[i]
            if abs(gap) < model.r_repulsion:
                crowded, away = True, away - np.sign(gap)
            elif abs(gap) < r_orientation:
                along += u[j]
            elif abs(gap) < r_attraction:
                toward += np.sign(gap)
        vote = away if crowded else np.sign(along) + np.sign(toward)
        after["u"][i] = u[i] if vote == 0 else np.sign(vote)
        after["x"][i] = x[i] + model.speed * model.dt * after["u"][i]
    return after


def zonal(model, group):
    """The rule leaves open which way an agent turns if it wants to go exactly backward."""
    position_names, heading_names = "xyz"[: model.dimensions], "uvw"[: model.dimensions]
    positions = np.column_stack([group[name] for name in position_names])
    headings = np.column_stack([group[name] for name in heading_names])
    turned = np.empty_like(headings)
    for i, heading in enumerate(headings):
        wanted = _wanted_direction(model, i, positions, headings)
        turned[i] = _turn_toward(heading, wanted, model.theta * model.dt)
    moved = positions + model.speed * model.dt * turned
    return dict(zip(position_names + heading_names, [*moved.T, *turned.T], strict=True))


def _wanted_direction(model, i, positions, headings):
    too_near, to_follow, to_approach = [], [], []
    for j in range(len(positions)):
        if j == i:
            continue
        gap = positions[j] - positions[i]
        distance = np.linalg.norm(gap)
        bearing = gap / distance if distance > 0 else gap
        if distance < model.r_repulsion:
            too_near.append(bearing)
        elif _angle_between(bearing, -headings[i]) < model.blind_angle / 2:
            continue
        elif distance < model.r_orientation:
            to_follow.append(headings[j])
        elif distance < model.r_attraction:
            to_approach.append(bearing)

    wanted = np.zeros(model.dimensions)
    if too_near:
        wanted -= sum(too_near)
    else:
        if to_follow:
            wanted += _direction(headings[i] + sum(to_follow))
        if to_approach:
            wanted += _direction(sum(to_approach))
    wanted = _direction(wanted)
    return wanted if wanted.any() else headings[i]


def _turn_toward(heading, wanted, most):
    if _angle_between(heading, wanted) <= most:
        return wanted
    aside = wanted - (wanted @ heading) * heading
    return math.cos(most) * heading + math.sin(most) * aside / np.linalg.norm(aside)


def _direction(vector):
    length = np.linalg.norm(vector)
    return np.zeros_like(vector) if length < SHORTEST_DIRECTION else vector / length


def _angle_between(first, second):
    """For unit vectors. Unlike the arccosine, this stays accurate near 0 and π."""
    return 2 * math.atan2(np.linalg.norm(first - second), np.linalg.norm(first + second))
