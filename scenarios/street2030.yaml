# yaml-language-server: $schema=schema.json
# Forty homes with cars, solar, batteries and heat pumps, on a tariff that is cheap at night.
format: 1
kind: charging
seed: 1
runs: 1
step_minutes: 30
training_days: 21
evaluation_days: 14
base_load: ../data/households/households9.csv
homes: 40
grid: {rating_kva: 125}
fleet:
  - share: 0.45
    placement: random
    charger_kw: 7.4
    min_kw: 1.38
    battery_kwh: 60
    efficiency: 0.92
    taper_soc: 0.8
    target_soc: 0.9
    trip_kwh: {mean: 9, sd: 4}
    arrive: {mean: 18:00, sd_minutes: 90}
    depart: {mean: 07:30, sd_minutes: 45}
    days: weekdays
    plug_in_share: 0.8
  - share: 0.15
    placement: random
    charger_kw: 7.4
    min_kw: 1.38
    discharge_kw: 7.4
    battery_kwh: 60
    efficiency: 0.92
    target_soc: 0.8
    trip_kwh: {mean: 9, sd: 4}
    arrive: {mean: 17:00, sd_minutes: 60}
    depart: {mean: 08:00, sd_minutes: 45}
pv: {share: 0.5, kw: {min: 3, max: 7}}
batteries: {share: 0.3}
heat_pumps: {share: 0.4}
tariff:
  - {start: 00:00, price: 0.12}
  - {start: 06:00, price: 0.28}
  - {start: 16:00, price: 0.42}
  - {start: 20:00, price: 0.28}
export_tariff: [{start: 00:00, price: 0.05}]
methods:
  uncontrolled: {type: uncontrolled}
  timer: {type: timer, start: 00:00, end: 06:00, random_delay_minutes: 60}
  meter_rule: {type: meter_rule}
  dwl_ptl: {type: dwl}
  mpc: {type: mpc, objective: cost}
  optimum: {type: optimum, objective: cost}
