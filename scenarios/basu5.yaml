# yaml-language-server: $schema=schema.json
# Five units over 24 hours. Their valve points are strong, and lie more than one ramp apart.
format: 1
kind: dispatch
seed: 1
runs: 5
generators: ../data/basu5/generators.csv
demand: ../data/basu5/demand.csv
grid:
  b_matrix: ../data/basu5/b_matrix.csv
methods:
  difference: {type: q_learning, reward: difference}
  counterfactual: {type: counterfactual, weights: {cost: 1, emissions: 0}}
  cheapest: {type: optimum, weights: {cost: 1, emissions: 0}, front: true}
