# yaml-language-server: $schema=schema.json
# The IEEE European low-voltage test feeder: 55 single-phase homes on 906 buses, 40 with a car.
# Its 800 kVA transformer is ample, so the limits here are voltage and unbalance between phases.
format: 1
kind: charging
seed: 1
runs: 2
step_minutes: 15
training_days: 14
evaluation_days: 14
base_load: ../data/households/households9.csv
homes: 55
grid:
  network: ieee_european_lv_asymmetric
fleet: {count: 40, charger_kw: 3.7, battery_kwh: 40, trip_kwh: 10, arrive: 18:00, depart: 08:00}
methods:
  uncontrolled: {type: uncontrolled}
  dwl_ptl: {type: dwl, transfer: q+w}
