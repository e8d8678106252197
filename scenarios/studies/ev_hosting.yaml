# yaml-language-server: $schema=../schema.json
# How many cars can this feeder host under each method? Nine homes share a 16 kVA transformer, and
# get 3.7 kW chargers one by one. The homes and the feeder stay the same as the fleet grows.
format: 1
kind: charging
seed: 1
runs: 5
engine: compiled
detail: first_run
base_load: ../../data/households/households9.csv
homes: 9
grid:
  network: ../../data/feeders/lv9.json
fleet: {charger_kw: 3.7, battery_kwh: 40, trip_kwh: 12, arrive: 18:00, depart: 08:00}
methods:
  uncontrolled: {type: uncontrolled}
  timer: {type: timer}
  probabilistic: {type: probabilistic}
  valley_filling: {type: valley_filling}
  dwl_ptl: {type: dwl, transfer: q+w}
sweep:
  fleet.count: [1, 2, 3, 4, 5, 6, 7, 8, 9]
limits:
  max_loading_percent: {max: 100}
  min_voltage_pu: {min: 0.94}
  unserved_kwh: {max: 0}
