"""Rules as a user would write them."""

import numpy as np

from swarm_core import AgentRule


class StickSlipRule(AgentRule):
    """The paper's model, which is built in with a kernel of its own."""

    dt, radius = 0.1, 4.1

    def __init__(self, n_agents=10, p_inf=0.2, p_flip=0.001, speed_std=0.025):
        self.n_agents, self.p_inf, self.p_flip, self.speed_std = n_agents, p_inf, p_flip, speed_std

    def initial(self, n, rng):
        shape = n, self.n_agents
        return {"x": rng.random(shape), "u": rng.choice([-1.0, 1.0], shape)}

    def pair(self, me, other, gap):
        side = np.sign(gap.x)
        if gap.r < 0.1:
            return 1, -side, 0
        return 0, 0, side + other.u

    def update(self, me, sums, rng):
        crowd, away, along = sums
        vote = away if crowd else along + me.u
        u = np.sign(vote) if vote else me.u
        if me.index == 0 and rng.random() < self.p_inf:
            u = 1
        if rng.random() < self.p_flip:
            u = -u
        return {"x": me.x + u * rng.normal(0.85 * self.dt, self.speed_std * self.dt), "u": u}

    def observe(self, state):
        return {"R": state["x"][:, 0] - state["x"].mean(axis=1)}
