"""The rules that network operators use today. Each device otherwise does as if uncontrolled."""

from gridsim.charging.features import read
from gridsim.charging.street import Street
from gridsim.devices.device import nearest_kw, uncontrolled_kw
from gridsim.engine.kernels import kernel
from gridsim.grid.distribution.gauges import add_kvar

# IEEE 1547-2018, table 8, category B: no reactive power within 2%, and the most from 8%.
VAR_DEADBAND_PU, VAR_SPAN_PU, VAR_SHARE = 0.02, 0.06, 0.44


@kernel
def wanted_kw(street: Street, index: int) -> float:
    device, seen = street.devices[index], read(street, index)
    return nearest_kw(device, uncontrolled_kw(device, seen.home_kw, seen.step_hours))


@kernel
def volt_watt_kw(street: Street, index: int, span_pu: float) -> float:
    """Power falls in a straight line over the last `span_pu` before a limit of the voltage.

    The result is where that line meets the voltage that the device's own power brings about.
    """
    now, seen, power_kw = street.now[0], read(street, index), wanted_kw(street, index)
    idle_pu = seen.live_voltage_pu + seen.drop_pu_per_kw * seen.drawing_kw
    margin_pu = idle_pu - now.voltage_floor_pu if power_kw > 0 else now.voltage_ceiling_pu - idle_pu
    share = margin_pu / (span_pu + abs(power_kw) * seen.drop_pu_per_kw)
    return power_kw * min(max(share, 0.0), 1.0)


@kernel
def apply_volt_var(street: Street, index: int) -> None:
    """An inverter absorbs reactive power at a high voltage, and gives it at a low one."""
    device, above_pu = street.devices[index], read(street, index).live_voltage_pu - 1
    share = min(max((abs(above_pu) - VAR_DEADBAND_PU) / VAR_SPAN_PU, 0.0), 1.0)
    kvar = VAR_SHARE * share * device.discharge_kw
    kvar = kvar if above_pu > 0 else -kvar
    street.homes[device.home].load_kvar += kvar
    add_kvar(street.gauges, device.home, kvar)


@kernel
def dimmed_kw(street: Street, index: int, limit_kw: float, hold_steps: int) -> float:
    """For a while after its network broke a limit. What cannot go so low is switched off."""
    device, power_kw = street.devices[index], wanted_kw(street, index)
    since = street.now[0].step - street.transformers[device.transformer].congested_step
    if since > hold_steps or abs(power_kw) <= limit_kw:
        return power_kw
    if power_kw * street.transformers[device.transformer].congested_kw <= 0:  # it is helping
        return power_kw
    return (limit_kw if power_kw > 0 else -limit_kw) * (limit_kw >= device.least_kw)
