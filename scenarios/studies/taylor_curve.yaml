# yaml-language-server: $schema=../schema.json
# How fast the four schemes of Taylor et al. 2014 learn, from no training up, on the same 30 days.
format: 1
kind: charging
seed: 1
runs: 10
engine: compiled
detail: none
base_load: ../../data/households/households9.csv
grid: {network: ../../data/feeders/lv9.json}
fleet: {count: 9, charger_kw: 1.43, battery_kwh: 30, trip_kwh: 10, arrive: 18:00, depart: 08:00}
methods:
  dwl: {type: dwl, transfer: none}
  dwl_ptl_q: {type: dwl, transfer: q}
  dwl_ptl_w: {type: dwl, transfer: w}
  dwl_ptl: {type: dwl, transfer: q+w}
sweep:
  training_days: [0, 1, 2, 3, 4, 6, 9, 19, 29]
