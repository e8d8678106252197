# yaml-language-server: $schema=schema.json
# A rural feeder that runs out of voltage: Kerber's extreme case of 26 single-phase homes along one
# cable. With every car charging, its 250 kVA transformer and the cable are still within their ratings.
format: 1
kind: charging
seed: 1
runs: 3
training_days: 14
evaluation_days: 14
base_load: ../data/households/households9.csv
homes: 26
grid:
  network: kb_extrem_landnetz_kabel
  phases: abc
fleet: {charger_kw: 3.7, battery_kwh: 50, trip_kwh: 12, arrive: 18:00, depart: 07:00}
methods:
  uncontrolled: {type: uncontrolled}
  valley_filling: {type: valley_filling}
  dwl: {type: dwl}
