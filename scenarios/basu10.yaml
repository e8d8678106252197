# yaml-language-server: $schema=schema.json
# Basu's ten units over 24 hours, with valve points, ramp limits and B-matrix losses.
format: 1
kind: dispatch
seed: 1
runs: 5
generators: ../data/basu10/generators.csv
slack: G1
demand: ../data/basu10/demand.csv
grid:
  b_matrix: ../data/basu10/b_matrix.csv
  network: case39     # the final schedule is also solved here; its losses are reported apart
  losses: b_matrix
methods:              # each gap is to the optimum under that method's own weights
  difference: {type: q_learning, reward: difference, scalarisation: linear, episodes: 20000}
  tlo: {type: tlq, reward: difference}
  counterfactual: {type: counterfactual, weights: {cost: 1, emissions: 2}}
  cheapest: {type: optimum, weights: {cost: 1, emissions: 0}, front: true}
