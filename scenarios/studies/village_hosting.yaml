# yaml-language-server: $schema=../schema.json
# Hosting capacity over 50 random placements: what share of 100 homes can have a car, and what gives
# way first? The network is Kerber's village, with long cables and a 250 kVA transformer.
format: 1
kind: charging
seed: 1
runs: 50
engine: compiled
detail: none
training_days: 14
evaluation_days: 7
base_load: ../../data/households/households9.csv
homes: 100
grid:
  network: kb_extrem_dorfnetz
fleet:
  placement: random
  charger_kw: 7.4
  battery_kwh: 50
  trip_kwh: {mean: 10, sd: 4, min: 1}
  arrive: {mean: 18:00, sd_minutes: 90}
  depart: {mean: 07:30, sd_minutes: 40}
methods:
  uncontrolled: {type: uncontrolled}
  timer: {type: timer}
  dwl: {type: dwl}
sweep:
  fleet.share: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
limits:
  violation_hours: {max: 0}
  unserved_kwh: {max: 0}
