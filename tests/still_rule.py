"""A rule of agents with no position, to which a test gives an update."""

from swarm_core import AgentRule


class Still(AgentRule):
    dt, n_agents = 1.0, 12

    def initial(self, n, rng):
        a, b, c = rng.normal(size=(3, n, self.n_agents))
        kind = rng.integers(3, size=a.shape)
        return {"a": a, "b": b, "c": c, "kind": kind, "bold": kind == 1}

    def observe(self, state):
        return {"a": state["a"].mean(axis=1)}


def with_update(update, **members):
    return type("Rule", (Still,), {"update": update, **members})()
