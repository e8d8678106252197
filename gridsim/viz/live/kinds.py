"""Which view shows which kind of scenario."""

from pkgutil import resolve_name

from gridsim.viz.live.view import View

VIEWS = {
    "charging": "gridsim.viz.live.charging:ChargingView",
    "dispatch": "gridsim.viz.live.dispatch:DispatchView",
    "bar": "gridsim.viz.live.games:BarView",
    "deep_sea_treasure": "gridsim.viz.live.games:DeepSeaView",
}


def view_class(kind: str) -> type[View]:
    return resolve_name(VIEWS[kind]) if kind in VIEWS else View
