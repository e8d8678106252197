"""The least bill of one home, written straight from the manual's equations for SciPy's `milp`.

It shares no code with gridsim. Steps are hours, and time counts from noon.
"""

from math import exp

import numpy as np
from scipy.optimize import LinearConstraint, milp

BIG = 100.0


class Home:
    def __init__(self, load_kw):
        self.load_kw, self.hours = load_kw, len(load_kw)
        self.columns, self.rows, self.draws = [], [], [{} for _ in load_kw]

    def variable(self, low=0.0, high=np.inf, cost=0.0, whole=False):
        self.columns.append((low, high, cost, whole))
        return len(self.columns) - 1

    def switch(self, power):
        """A binary that is 1 if the power is above zero."""
        on = self.variable(0, 1, whole=True)
        self.rows.append(({power: 1, on: -BIG}, -np.inf, 0))
        return on

    def solar(self, sun_kw):
        for hour, kw in enumerate(sun_kw):
            self.draws[hour][self.variable(0, kw)] = -1

    def store(self, hours, start, low, high, kw, out_kw, efficiency, wear, least_kw=0.0):
        """Returns its last energy. It may go below `least_kw` only to fill up, or to empty."""
        energy = self.variable(start, start)
        for hour in hours:
            into, out = self.variable(0, kw), self.variable(0, out_kw, wear)
            before, energy = energy, self.variable(low, high)
            self.rows.append(
                ({energy: 1, before: -1, into: -efficiency, out: 1 / efficiency}, 0, 0)
            )
            charges, discharges = self.switch(into), self.switch(out)
            self.rows.append(({charges: 1, discharges: 1}, 0, 1))
            if least_kw:
                full, empty = (self.variable(0, 1, whole=True) for _ in range(2))
                self.rows.append(({into: 1, charges: -least_kw, full: BIG}, 0, np.inf))
                self.rows.append(({out: 1, discharges: -least_kw, empty: BIG}, 0, np.inf))
                self.rows.append(({energy: 1, full: -high}, 0, np.inf))
                self.rows.append(({energy: 1, empty: BIG}, -np.inf, low + BIG))
            self.draws[hour] |= {into: 1, out: -1}
        return energy

    def fill(self, energy, kwh):
        self.rows.append(({energy: 1}, kwh, kwh))

    def house(self, outdoor_c, settlement_price):
        """The default house and pump: 240 W/K, 8 kWh/K, 0.5 kW of gains, 3 kW, water at 45 °C."""
        lift, kept = 45 - outdoor_c, exp(-0.24 / 8)
        cop, indoor = 6.81 - 0.121 * lift + 0.00063 * lift**2, self.variable(19.5, 19.5)
        per_kw, drift = (1 - kept) * cop / 0.24, (1 - kept) * (outdoor_c + 0.5 / 0.24)
        for hour in range(self.hours):
            power, before, indoor = self.variable(0, 3), indoor, self.variable(19, 23)
            self.rows.append(({indoor: 1, before: -kept, power: -per_kw}, drift, drift))
            self.draws[hour][power] = 1
        owed = self.variable(cost=settlement_price)
        self.rows.append(({indoor: 1, owed: per_kw}, 19.5, np.inf))

    def least_bill(self, price, export_price):
        for hour, draws in enumerate(self.draws):
            bought, sold = self.variable(cost=price[hour]), self.variable(cost=-export_price[hour])
            self.rows.append((draws | {bought: -1, sold: 1}, *[-self.load_kw[hour]] * 2))
            self.rows.append(({self.switch(bought): 1, self.switch(sold): 1}, 0, 1))
        matrix = np.zeros((len(self.rows), len(self.columns)))
        for row, (terms, *_) in zip(matrix, self.rows, strict=True):
            row[list(terms)] = list(terms.values())
        low, high, cost, whole = np.array(self.columns).T
        rows = LinearConstraint(matrix, *np.array([row[1:] for row in self.rows]).T)
        result = milp(cost, integrality=whole, bounds=(low, high), constraints=rows)
        assert result.success
        return result.fun
