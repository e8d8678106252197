"""The best schedule, a proven bound on it, and the cost-emission front. No learner imports this."""

from gridsim.dispatch.optimum.feasibility import find_unmet_hour
from gridsim.dispatch.optimum.front import Front, pareto_front
from gridsim.dispatch.optimum.search import Optimum, UnattainableError, optimise

__all__ = ["Front", "Optimum", "UnattainableError", "find_unmet_hour", "optimise", "pareto_front"]
