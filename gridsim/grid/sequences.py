"""A network in symmetrical components: its zero, positive and negative sequence, in that order.

Every branch is the same on its three phases, so the sequences meet only at the loads. The neutral
is earthed throughout, and the sources are ideal.
"""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # it loads scipy.sparse, which is slow, on first use

from gridsim.engine.kernels import Bools, Complexes
from gridsim.grid.elements import Network
from gridsim.grid.pandapower_internals import BusBranchModel, bus_rows

TO_PHASES = np.exp(-2j * np.pi / 3 * np.outer(range(3), range(3)))  # by phase and sequence
TO_SEQUENCES = TO_PHASES.conj() / 3

# Zero- over positive-sequence impedance, where the network gives none.
LINE_RATIO = 4.0  # a four-core cable whose neutral is as thick as its phases
ZIGZAG_RATIO = 0.1  # as in power-grid-model
_PINNED_PU = 1e12  # an admittance that holds a voltage at zero


class Sequences(NamedTuple):
    models: tuple[BusBranchModel, BusBranchModel, BusBranchModel]  # only their admittances differ
    unearthed: Bools  # by bus: whether a current on one phase has no way back
    demand_pu: Complexes  # of the network's own loads, by bus and phase, per unit of one phase
    notices: list[str]


def split_sequences(net: Network) -> Sequences:
    """Of a solved network whose branches are lines, switches and transformers."""
    model = BusBranchModel(net)
    terms, earthed = _zero_sequence_terms(net, model)
    first, second = model.branch_buses[terms[0, 1] != 0].T
    links = scipy.sparse.coo_array((np.ones(len(first)), (first, second)), model.admittance.shape)
    _, islands = scipy.sparse.csgraph.connected_components(links, directed=False)
    unearthed = ~np.isin(islands, islands[[*model.slack, *model.branch_buses[earthed]]])
    shunts = model.shunt_mva.conj() / net.sn_mva
    zero = _with_terms(model, terms, shunts + _PINNED_PU * unearthed)
    # A transformer shifts the negative sequence the other way.
    ratio = model.tap_ratio * np.exp(-1j * np.radians(model.shift_degrees))
    terms = _pi_terms(1 / model.series_impedance, model.end_shunts, ratio)
    models = zero, model, _with_terms(model, terms, shunts)
    return Sequences(models, unearthed, _demand_pu(net, model), line_notices(net))


def line_notices(net: Network) -> list[str]:
    unknown = (~has_zero_sequence(net.line) & net.line.in_service).sum()
    notice = (
        f"{unknown} lines have no r0_ohm_per_km and x0_ohm_per_km, so their zero-sequence "
        f"impedance is taken as {LINE_RATIO:g} times the positive."
    )
    return [notice] if unknown else []


def has_zero_sequence(line: pd.DataFrame) -> Any:
    return abs(_column(line, "r0_ohm_per_km") + 1j * _column(line, "x0_ohm_per_km")) > 0


def vector_groups(net: Network, table: str) -> pd.Series:
    """Each transformer's own, or else one that suits its phase shift."""
    rows = net[table]
    given = rows.get("vector_group", pd.Series(None, rows.index, object)).fillna("").astype(str)
    odd = (rows.filter(regex="^shift_.*degree$").to_numpy(float) / 30).round() % 2 == 1
    if table == "trafo3w":
        assumed = np.array([f"YN{mv}{lv}" for mv, lv in np.where(odd, "d", "yn")], object)
        return given.where(given.str.fullmatch(r"(?i)((yn?|zn?|d)\d*){3}"), assumed)
    # A delta or zigzag that faces a star makes the clock odd.
    suits = given.str.match(r"(?i)(yn?(d|z)|(d|zn?)y)") == odd[:, 0]
    known = given.str.fullmatch(r"(?i)(yn?|zn?|d){2}\d*")
    return given.where(suits & known, np.where(odd[:, 0], "Dyn", "YNyn"))


def _column(table: pd.DataFrame, name: str, default: float = np.nan) -> Any:
    values = table.reindex(columns=[name])[name].to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(values), default, values)


def _pi_terms(series: Any, end_shunts: Any, ratio: Any) -> Complexes:
    """The current into each end, by end, by the end of the voltage, and by branch."""
    return np.array(
        [
            [(series + end_shunts[:, 0]) / abs(ratio) ** 2, -series / np.conj(ratio)],
            [-series / ratio, series + end_shunts[:, 1]],
        ]
    )


def _with_terms(model: BusBranchModel, terms: Complexes, shunts: Complexes) -> BusBranchModel:
    twin, ends, count = copy(model), model.branch_buses.T, len(model.voltage)
    at = [scipy.sparse.eye_array(count, format="csr")[buses] for buses in ends]
    twin.end_admittances = first, second = tuple(
        scipy.sparse.csr_array(at[0] * by_first[:, None] + at[1] * by_second[:, None])
        for by_first, by_second in terms
    )
    twin.admittance = scipy.sparse.csr_array(
        at[0].T @ first + at[1].T @ second + scipy.sparse.diags_array(shunts)
    )
    return twin


def _zero_sequence_terms(net: Network, model: BusBranchModel) -> tuple[Complexes, Bools]:
    """With the ends, by branch, at which a transformer earths the network."""
    impedance, shunts = model.series_impedance.copy(), model.end_shunts.copy()
    windings = np.full((len(impedance), 2), "yn")  # which passes it, as a line or a switch does
    if len(line := net.line):
        rows = model.branch_rows("line")[0]
        line, rows = line[rows >= 0], rows[rows >= 0]
        base_ohm = model.base_kv[model.branch_buses[rows, 0]] ** 2 / net.sn_mva
        km, parallel = _column(line, "length_km"), _column(line, "parallel")
        ohm = (_column(line, "r0_ohm_per_km") + 1j * _column(line, "x0_ohm_per_km")) * km / parallel
        microsiemens = _column(line, "g0_us_per_km", 0) + (
            2e-3j * np.pi * net.f_hz * _column(line, "c0_nf_per_km", 0)
        )
        assumed = LINE_RATIO * impedance[rows]
        impedance[rows] = np.where(has_zero_sequence(line), ohm / base_ohm, assumed)
        shunts[rows] = (1e-6 * microsiemens * km * parallel * base_ohm / 2)[:, None]
    for table in (name for name in ("trafo", "trafo3w") if len(net[name])):
        sides = np.array(vector_groups(net, table).str.lower().str.findall("yn?|zn?|d").tolist())
        if table == "trafo3w":  # three legs that meet at an earthed star
            star = np.full(len(sides), "yn")
            legs = np.array([(sides[:, 0], star), (star, sides[:, 1]), (star, sides[:, 2])])
            rows = model.branch_rows(table)
            windings[rows[rows >= 0]] = legs.transpose(0, 2, 1)[rows >= 0]
        else:
            rows = model.branch_rows(table)[0]
            trafo, sides, rows = net.trafo[rows >= 0], sides[rows >= 0], rows[rows >= 0]
            impedance[rows] *= _transformer_ratio(trafo, sides)
            windings[rows] = sides
    series, clock = 1 / np.nan_to_num(impedance, nan=1.0), (model.shift_degrees / 30).round()
    passes = (windings == "yn").all(axis=1)
    terms = passes * _pi_terms(series, shunts, np.where(clock % 4 == 2, -1, 1) * model.tap_ratio)
    earthed = np.isin(windings, ("yn", "zn")) & (~passes & np.isfinite(impedance))[:, None]
    to_earth = earthed * (series[:, None] + (windings == "yn") * shunts.sum(axis=1, keepdims=True))
    terms[0, 0] += to_earth[:, 0] / model.tap_ratio**2
    terms[1, 1] += to_earth[:, 1]
    return terms, earthed


def _transformer_ratio(trafo: pd.DataFrame, windings: Any) -> Complexes:
    """Zero- over positive-sequence impedance. NaN if that rests on a core with no data."""

    def percent(size: Any, real: Any) -> Any:
        return real + 1j * np.sqrt(size**2 - real**2)

    vk, vkr, vk0, vkr0 = (_column(trafo, f"{n}_percent", 0) for n in ("vk", "vkr", "vk0", "vkr0"))
    positive, zigzag = percent(vk, vkr), (windings == "zn").any(axis=1)
    given = percent(vk0, np.where(vkr0 > 0, vkr0, vk0 * vkr / vk))
    zero = np.where(vk0 > 0, given, np.where(zigzag, ZIGZAG_RATIO, 1) * positive)
    # Where a star faces one that is not earthed, the current magnetises the core.
    rx, size = _column(trafo, "mag0_rx", 0), abs(zero) * _column(trafo, "mag0_percent") / 100
    unopposed = ~zigzag & np.isin(windings, ("y", "z")).any(axis=1)
    zero += np.where(unopposed, size * (rx + 1j) / np.hypot(rx, 1), 0)
    kv = np.where(np.isin(windings[:, 0], ("yn", "zn")), trafo.vn_hv_kv, trafo.vn_lv_kv)
    neutral_ohm = _column(trafo, "rn_ohm", 0) + 1j * _column(trafo, "xn_ohm", 0)
    rating_mva = _column(trafo, "sn_mva") * _column(trafo, "parallel")
    return (zero + 300 * neutral_ohm * rating_mva / kv**2) / positive


def _demand_pu(net: Network, model: BusBranchModel) -> Complexes:
    """The balanced model has spread each asymmetric element over the phases, which is undone."""
    demand_mva = np.repeat(model.demand_mva[:, None], 3, axis=1)
    for table, sign in (("asymmetric_load", 1), ("asymmetric_sgen", -1)):
        rows = net[table]
        rows = rows[rows.in_service & net.res_bus.vm_pu.reindex(rows.bus).notna().to_numpy()]
        mva = np.column_stack(
            [
                _column(rows, f"p_{phase}_mw") + 1j * _column(rows, f"q_{phase}_mvar")
                for phase in "abc"
            ]
        )
        mva *= sign * _column(rows, "scaling")[:, None]
        np.add.at(demand_mva, bus_rows(net, rows.bus), 3 * mva - mva.sum(axis=1, keepdims=True))
    return np.where(abs(demand_mva) > 1e-14, demand_mva / net.sn_mva, 0)
