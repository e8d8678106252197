"""A network's own loads, generators and storage, as they follow their profiles step by step.

A solver needs to know nothing of them. It is given a further load at each of their sites, listed
after the homes, and `follow_series` sets those loads before each step.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gridsim.engine.kernels import Floats, Ints, Records, kernel, layout

STEADY = 0  # the column of `factors` that is always 1

# One element's part of a load: `kw` and `kvar`, each times a column of `factors`.
TERM = layout(load=np.uint32, kw_column=np.uint32, kvar_column=np.uint32, kw=float, kvar=float)


class Series(NamedTuple):
    factors: Floats  # by step and column
    step_s: float
    terms: Records
    homes: int  # a solver's loads before this are the homes, and the others are the sites


class Sites(NamedTuple):
    """The loads that stand for the profiled elements: one for each bus and phase.

    A home that is one of the network's loads leaves only its reactive power to its site.
    """

    loads: Ints  # row labels in `net.load`
    phases: Ints
    shares: Floats  # by site and transformer: how much of its power that transformer carries
    home_terms: Records  # the active power of such homes


def as_terms(elements: pd.DataFrame) -> Records:
    terms = np.zeros(len(elements), TERM)
    for name in terms.dtype.names or ():
        terms[name] = elements[name]
    return terms


@kernel
def follow_series(series: Series, step: int, load_kw: Floats, load_kvar: Floats) -> None:
    """Set the sites' loads, among those of a solver's flow."""
    for site in range(series.homes, len(load_kw)):
        load_kw[site] = load_kvar[site] = 0.0
    for term in series.terms:
        load_kw[term.load] += term.kw * series.factors[step, term.kw_column]
        load_kvar[term.load] += term.kvar * series.factors[step, term.kvar_column]


def home_kw(series: Series, sites: Sites, homes: int) -> Floats:
    """The base load of homes that are the network's own loads, by step."""
    load_kw, terms = np.zeros((len(series.factors), homes)), sites.home_terms
    load_kw[:, terms["load"]] = series.factors[:, terms["kw_column"]] * terms["kw"]
    return load_kw


def site_kw(series: Series, sites: Sites) -> Floats:
    """What the sites put on each transformer, by step, with losses left out."""
    terms, weights = series.terms, np.zeros((series.factors.shape[1], sites.shares.shape[1]))
    carried_kw = terms["kw"][:, None] * sites.shares[terms["load"] - series.homes]
    np.add.at(weights, terms["kw_column"], carried_kw)
    return series.factors @ weights
