# yaml-language-server: $schema=../schema.json
# A winter and a summer week on a SimBench village, whose loads, solar, heat pumps, storage and
# chargers follow SimBench's own profiles. Half of its 99 homes get a further car.
# It needs the simbench extra.
format: 1
kind: charging
seed: 1
runs: 3
detail: first_run
training_days: 14
evaluation_days: 7
grid:
  network: 1-LV-rural2--2-sw
fleet:
  share: 0.5
  placement: random
  charger_kw: 7.4
  battery_kwh: 50
  trip_kwh: 10
  arrive: {mean: 18:00, sd_minutes: 60}
  depart: 07:30
methods:
  uncontrolled: {type: uncontrolled}
  valley_filling: {type: valley_filling}
  dwl: {type: dwl}
sweep:
  evaluation_start: [2016-01-18, 2016-07-18]
