"""Parallel Transfer Learning: merging what a neighbour sends (Taylor et al. 2014, section V)."""

from gridsim.compiled import kernel


@kernel
def blended(own: float, received: float, visits: int, fade_visits: int) -> float:
    """Take a received value whole in an unknown state, and less of it with each own visit."""
    trust = max(0.0, 1 - visits / fade_visits)
    return own + trust * (received - own)
