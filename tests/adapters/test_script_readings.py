"""What a home draws and what is read in users' own models, against values worked out on paper."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from support import ROOT

import gridsim
from gridsim.grid.distribution.building import build_feeder
from gridsim.grid.solver import solver_class

PHASE_VOLTS = 400 / 3**0.5
STIFF = "r1=0 x1=1e-7 r0=0 x0=1e-7"
IDEAL = "xhl=0.001 %loadloss=0.0001"
SOURCE = f"New Circuit.c basekv=0.4 bus1=lv {STIFF}\n"
SUBSTATION = f"""New Circuit.c basekv=11 bus1=head {STIFF}
New Transformer.t buses=[head lv] conns=[delta wye] kvs=[11 0.4] kvas=[100 100] {IDEAL}
"""
HEAD = """clock { timezone UTC0; starttime '2023-06-05 00:00:00'; }
module powerflow { solver_method NR; }
object node { name head; bustype SWING; phases ABCN; nominal_voltage 7200; }
"""


def cable(ohms, name="cable", buses="bus1=lv bus2=far"):
    return f"New Line.{name} {buses} r1={ohms} r0={ohms} x1=0 x0=0 c1=0 c0=0 length=1"


def transformer(kind, phases, volts, ratings="power_rating 25", impedance="1e-5+1e-5j"):
    """From `head` to `low`."""
    return f"""object transformer_configuration {{ name kind; connect_type {kind}; {ratings};
    primary_voltage {volts[0]}; secondary_voltage {volts[1]}; impedance {impedance}; }}
    object transformer {{ name pole; phases {phases}; from head; to low; configuration kind; }}
    """


SPLIT_PHASE = transformer("SINGLE_PHASE_CENTER_TAPPED", "AS", (7200, 120))
SPLIT_PHASE += "object triplex_meter { name low; phases AS; nominal_voltage 120; }\n"


def sagged_pu(watts, ohms, volts):
    """Across a constant power behind a resistance."""
    return 0.5 + (0.25 - watts * ohms / volts**2) ** 0.5


@pytest.fixture
def solve(tmp_path):
    def run(solver, file, text, kw, loads, **grid):
        (tmp_path / file).write_text(text)
        script = {"file": str(tmp_path / file), "loads": loads}
        overrides = {"grid": {"solver": solver, "script": script, **grid}}
        scenario = gridsim.load(ROOT / "scenarios/ev9.yaml", overrides, trust=True)
        feeder = build_feeder(scenario, scenario.grid, np.size(kw))
        with closing(solver_class(scenario, solver)(feeder)) as solving:
            for step, share in enumerate((0.3, 1)):  # nothing may be left of the first
                solving.flow.load_kw[:] = share * np.array(kw)
                solving.solve(900 * step)
        flow = solving.flow
        assert np.isfinite(np.hstack(flow)).all()

        def by_name(elements, values):
            return dict(zip([element.name for element in elements], values, strict=True))

        return SimpleNamespace(
            **flow._asdict(),
            feeder=feeder,
            notices=solving.notices,
            loadings=by_name(feeder.branches, flow.branch_loading_percent),
            low=by_name(feeder.buses, flow.bus_voltage_pu),
            high=by_name(feeder.buses, flow.bus_high_voltage_pu),
        )

    return run


@pytest.fixture
def dss(solve):
    def run(text, kw, bases="11 0.4", then="", **grid):
        text += f"\nSet VoltageBases=[{bases}]\nCalcVoltageBases\n{then}\n"
        return solve("opendss", "model.dss", text, kw, ["house"], **grid)

    return run


@pytest.fixture
def glm(solve):
    def run(text, kw, loads=("house",), head=HEAD, **grid):
        text = (head + text).replace("; ", ";\n").replace("{ ", "{\n")
        return solve("gridlabd", "model.glm", text, kw, list(loads), **grid)

    return run


@pytest.mark.parametrize(
    ("load", "settings"),
    [
        ("kw=1", "Set loadmodel=admittance"),
        ("kw=1", "Set loadmult=0.5 %growth=10 year=5"),
        ("xfkva=50 allocationfactor=0.5 model=5 daily=actual", "Set mode=daily"),
        ("kwh=900 model=8 zipv=[1 0 0 1 0 0 0.99] conn=delta", "Set algorithm=newton"),
    ],
)
def test_a_home_draws_its_power_whatever_opendss_is_set_to(dss, load, settings):
    model = f"{SUBSTATION}{cable(4)}\nNew Loadshape.actual npts=1 mult=[7] useactual=yes\n"
    seen = dss(f"{model}New Load.house bus1=far kv=0.4 {load}", 3, then=settings)
    assert seen.transformer_kw - seen.loss_kw == approx([3], rel=1e-4)
    assert seen.voltage_pu == approx([sagged_pu(3000, 4, 400)], abs=1e-5)


def test_other_loads_stay_admittances(dss):
    loads = "New Load.house bus1=lv kv=0.4\nNew Load.kiln bus1=far kv=0.4 kw=10 pf=1 vminpu=0.5"
    seen = dss(f"{SUBSTATION}{cable(4)}\n{loads}", 3, then="Set loadmodel=admittance")
    assert seen.transformer_kw == approx([3 + 400**2 / (4 + 16) / 1000], rel=1e-4)


def test_a_neutrals_drop_counts(dss):
    matrices = "rmatrix=[.2|0 .2|0 0 .2|0 0 0 .2] xmatrix=[0|0 0|0 0 0|0 0 0 0] normamps=50"
    line = f"New Line.cable phases=4 bus1=lv.1.2.3.0 bus2=far.1.2.3.4 {matrices}"
    seen = dss(f"{SUBSTATION}{line}\nNew Load.house phases=1 bus1=far.1.4 kv=0.23", 10)
    pu = sagged_pu(10_000, 0.4, PHASE_VOLTS)
    assert [*seen.voltage_pu, seen.low["far"], *seen.min_voltage_pu] == approx([pu] * 3, abs=1e-4)
    assert seen.high["far"] == approx(np.hypot(0.5 + (1 - pu) / 2, 0.75**0.5), abs=1e-4)
    assert seen.loadings == approx({"cable": 100 * 10_000 / (pu * PHASE_VOLTS) / 50}, rel=1e-4)


def test_three_wires_are_read_line_to_line(dss):
    """An open-delta regulator raises all three by a tenth, and shifts them against earth."""
    model = SUBSTATION.replace("delta wye", "delta delta")
    for n in (1, 3):
        model += f"New Transformer.r{n} phases=1 buses=[lv.{n}.2 far.{n}.2] kvs=[0.4 0.4] "
        model += f"kvas=[100 100] taps=[1 1.1] {IDEAL}\n"
    model += cable(1e-4, "common", "phases=1 bus1=lv.2 bus2=far.2")
    seen = dss(f"{model}\nNew Load.house bus1=far conn=delta kv=0.4", 3)
    assert [*seen.voltage_pu, *seen.high_voltage_pu] == approx([1.1, 1.1], abs=1e-4)
    for voltages in (seen.low, seen.high):
        assert voltages == approx({"head": 1, "lv": 1, "far": 1.1}, abs=1e-4)
    assert seen.loadings == approx({"r1": 3**0.5, "r3": 3**0.5}, rel=1e-3)


@pytest.mark.parametrize(
    ("bases", "kv", "nominal"),
    [("11 0.231", 0.4, 400), ("11", 0.4, 400), ("11 0.4", 0.38, 380), ("11 0.4", 12.47, 400)],
)
def test_a_home_is_per_unit_of_its_own_voltage(dss, bases, kv, nominal):
    seen = dss(f"{SUBSTATION}{cable(4)}\nNew Load.house bus1=far kv={kv}", 3, bases)
    pu = sagged_pu(3000, 4, 400)
    assert seen.voltage_pu == approx([pu * 400 / nominal], abs=3e-4)
    assert seen.high == approx({"head": 1, "lv": 1, "far": pu}, abs=3e-4)


@pytest.mark.parametrize("base", [0.208, 0.24])
def test_a_split_phase_is_near_one_on_either_base(dss, base):
    pole = "New Transformer.t phases=1 windings=3 buses=[head.1 lv.1.0 lv.0.2] kvs=[7.2 .12 .12]"
    model = f"New Circuit.c basekv=12.47 bus1=head {STIFF}\n{pole} kvas=[25 25 25]\n"
    seen = dss(f"{model}New Load.house phases=1 bus1=lv.1.2 kv=0.24", 0.1, f"12.47 {base}")
    assert [*seen.voltage_pu, seen.low["lv"], seen.high["lv"]] == approx([1] * 3, abs=1e-3)


def test_without_a_transformer_the_source_is_watched(dss):
    model = f"{SOURCE}{cable(0.1)} normamps=100\nNew Load.house bus1=far kv=0.4"
    seen, pu = dss(model, 3), sagged_pu(3000, 0.1, 400)
    assert seen.min_voltage_pu == approx([0.9981], abs=1e-4)
    assert seen.transformer_kw == approx([3 / pu], rel=1e-5)
    assert seen.feeder.ratings_kva == approx([0.3 * PHASE_VOLTS])  # that of its cable
    amps = 1000 / PHASE_VOLTS / pu
    assert [*seen.loading_percent, seen.loadings["cable"]] == approx([amps, amps], rel=1e-4)
    assert dss(model, 3, rating_kva=6).loading_percent == approx([50 / pu], rel=1e-4)


def test_a_model_may_be_only_a_source_and_a_load(dss):
    seen = dss(f"{SOURCE}New Load.house bus1=lv kv=0.4", 3)
    assert seen.transformer_kw == approx([3], rel=1e-4)
    assert "Set grid.rating_kva" in seen.notices[0]


def test_opendss_lines_have_only_the_ratings_that_they_were_given(dss):
    model = f"{SUBSTATION}New Linecode.bare r1=0.001\nNew Linecode.rated r1=0.001 normamps=400\n"
    lines = ["", "linecode=bare", "normamps=400", "linecode=rated", "linecode=bare normamps=400"]
    for n, line in enumerate([*lines, "normamps=20"]):
        model += f"New Line.l{n} bus1={f'b{n}' if n else 'lv'} bus2=b{n + 1} {line} length=1e-3\n"
    seen = dss(f"{model}New Load.house bus1=b6 kv=0.4", 0.12 * PHASE_VOLTS / 4)  # 10 A
    assert seen.loadings == approx({"l2": 2.5, "l3": 2.5, "l4": 2.5, "l5": 50}, rel=1e-3)
    assert "no rating for 2 of its lines, such as l0" in seen.notices[0]


@pytest.mark.parametrize("nominal", [480, 277.128])
@pytest.mark.parametrize("phases", ["ABCN", "ABCD"])
def test_a_gridlabd_nominal_voltage_may_be_line_to_line(glm, nominal, phases):
    model = transformer("WYE_WYE", "ABCN", (12470.77, 480))
    model += f"object meter {{ name low; phases ABCN; nominal_voltage {nominal}; }}\n"
    model += (
        f"object load {{ name house; parent low; phases {phases}; nominal_voltage {nominal}; }}"
    )
    seen = glm(model, 3, head=HEAD.replace("NR;", "NR; enable_impedance_conversion TRUE;"))
    assert [*seen.voltage_pu, *seen.low.values(), *seen.high.values()] == approx([1] * 7, abs=1e-4)
    assert seen.transformer_kw == approx([3])


@pytest.mark.parametrize(
    ("kind", "volts", "kva"),
    [
        ("SINGLE_PHASE", (7200, 240), 25),
        ("WYE_WYE", (7200, 240), 25),
        ("WYE_WYE", (12470.77, 415.69), 75),
    ],
)
def test_a_single_phase_transformer_is_full_at_its_rating(glm, kind, volts, kva):
    phases = "; ".join(f"power{phase}_rating 25" for phase in "ABC"[: kva // 25])
    model = transformer(kind, "AN", volts, f"power_rating {kva}; {phases}", "0.01+1e-5j")
    seen = glm(model + "object load { name low; phases AN; nominal_voltage 240; }", 25, ["low"])
    assert seen.loading_percent == approx(100 / seen.voltage_pu, rel=1e-4)
    assert 100 < seen.loading_percent[0] < 104


@pytest.mark.parametrize("method", ["NR", "FBS"])
def test_a_triplex_node_is_a_house_and_a_junction_is_not(glm, method):
    model, split = SPLIT_PHASE, "phases AS; nominal_voltage 120"
    for name, parent, demand in [
        ("junction", "low", ""),
        ("house", "junction", "power_12 9000; power_1 500; current_2 3; shunt_12 0.1; "),
        ("empty", "junction", ""),
    ]:
        model += f"object triplex_node {{ name {name}; parent {parent}; {split}; {demand}}}\n"
    model += f"object triplex_load {{ name flat; parent low; {split}; power_12 700; }}\n"
    seen = glm(model, [1, 2, 4], ["*"], HEAD.replace("NR", method))
    net = seen.feeder.net
    assert net.bus.name[seen.feeder.home_buses].tolist() == ["flat", "house", "empty"]
    assert seen.transformer_kw == approx([7], rel=1e-5)
    assert seen.loading_percent == approx([28], rel=1e-3)
    assert seen.voltage_pu == approx([1] * 3, abs=1e-4)


@pytest.mark.parametrize("method", ["NR", "FBS"])
def test_what_hangs_on_a_house_keeps_its_own_power(glm, method):
    split = "phases AS; nominal_voltage 120"
    model = SPLIT_PHASE.replace("name low;", "name low; power_12 9000;")
    model += f"object triplex_load {{ name shed; parent low; {split}; constant_power_12 500; }}\n"
    assert glm(model, 2, ["low"], HEAD.replace("NR", method)).transformer_kw == approx([2.5])


def test_gridlabd_lines_have_their_given_ratings_and_a_swing_bus_is_watched(glm):
    wire = "geometric_mean_radius 0.03; resistance 0.1"
    model = f"""
    object overhead_line_conductor {{ name thick; {wire}; rating.summer.continuous 1250; }}
    object overhead_line_conductor {{ name thin; {wire}; rating.winter.continuous 50; }}
    object line_spacing {{ name arm; distance_AB 2.5; distance_AC 4.5; distance_BC 7; }}
    object line_configuration {{ name mixed; conductor_A thick; conductor_B thin;
    conductor_C thick; spacing arm; }}
    object line_configuration {{ name bare; z11 1+1j; z22 1+1j; z33 1+1j; }}
    object load {{ name house; parent head; phases BN; nominal_voltage 7200; }}
    """
    lines = {
        "first": "from head; to load_0; configuration mixed",
        "backward": "from load_1; to head; configuration bare; continuous_rating_A 20",
        "unrated": "from head; to load_2; configuration bare",
    }
    for n, (name, line) in enumerate(lines.items()):
        model += f"object overhead_line {{ name {name}; phases ABC; length 1; {line}; }}\n"
        model += f"object load {{ name load_{n}; phases ABCN; nominal_voltage 7200; "
        model += "constant_power_A 72000; }\n"  # 10 A
    seen = glm(model, 7.2, rating_kva=1296)
    assert seen.loadings == approx({"first": 0.8, "backward": 50}, rel=1e-4)
    assert seen.transformer_kw == approx([3 * 72 + 7.2], rel=1e-4)
    assert seen.loading_percent == approx([50], rel=1e-4)
    assert "no rating for 1 of its lines, such as unrated" in seen.notices[0]


def test_a_rating_that_equals_gridlabds_default_counts_if_it_is_written(glm):
    model = f"""{SPLIT_PHASE}
    object triplex_line_conductor {{ name wire; resistance 0.97; geometric_mean_radius 0.0111;
    rating.summer.continuous 202; }}
    object triplex_line_configuration {{ name twist; conductor_1 wire; conductor_2 wire;
    conductor_N wire; insulation_thickness 0.08; diameter 0.368; }}
    object triplex_line {{ name drop; phases AS; from low; to house; length 1;
    configuration twist; }}
    object triplex_node {{ name house; phases AS; nominal_voltage 120; }}
    """
    assert glm(model, 0.24 * 101).loadings == approx({"drop": 50}, rel=1e-3)
    assert not glm(model.replace("rating.summer.continuous 202;", ""), 1).loadings
