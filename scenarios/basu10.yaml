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
methods:
  difference: {type: q_learning, reward: difference, scalarisation: linear, episodes: 20000}
