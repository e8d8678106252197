# yaml-language-server: $schema=schema.json
# A thousand homes and mixed cars on a generated network, with a day and a night rate.
format: 1
kind: charging
seed: 1
runs: 1
engine: compiled
base_load: ../data/households/households9.csv
homes: 1000
fleet:
  count: 1000
  charger_kw: {values: [2.3, 3.7, 7.4], shares: [3, 5, 2]}
  battery_kwh: [30, 45, 60]
  efficiency: 0.9
  trip_kwh: {mean: 8, sd: 3, min: 1}
  arrive: {mean: 18:00, sd_minutes: 60}
  depart: {mean: 07:45, sd_minutes: 40}
tariff:
  - {start: 08:00, price: 0.30}
  - {start: 23:00, price: 0.15}
methods:
  uncontrolled: {type: uncontrolled}
  timer: {type: timer, start: 23:00, end: 08:00}
  valley_filling: {type: valley_filling}
  dwl_ptl: {type: dwl, transfer: q+w, neighbours: nearest}
  optimum: {type: optimum}
