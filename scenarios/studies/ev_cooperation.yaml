# yaml-language-server: $schema=../schema.json
# Where does cooperation help? Farms share long service cables in pairs. If both charge at once, the
# far one's voltage falls too low, which the near one cannot see on any meter of its own.
format: 1
kind: charging
seed: 1
runs: 10
engine: compiled
detail: first_run
base_load: ../../data/households/households9.csv
homes: 20
grid: {network: ../../data/feeders/pairs20.json, loads: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]}
fleet: {charger_kw: 11, trip_kwh: {mean: 16, sd: 4}, arrive: 18:00, depart: 08:00}
methods:
  valley_filling: {type: valley_filling}
  deaf: {type: dwl, policies: [user, transformer, predicted_load]}
  own_voltage: &voltage
    type: dwl
    policies: [user, transformer, predicted_load, voltage]
    neighbours: nearest
    neighbour_count: 1
  cooperating: {<<: *voltage, cooperation: 1}
  all_meters: {type: dwl}
