# yaml-language-server: $schema=../schema.json
# What does cleaner dispatch cost? The weight of emissions rises from none, for the counterfactual
# learner and for the optimum.
format: 1
kind: dispatch
seed: 1
runs: 5
generators: ../../data/basu10/generators.csv
slack: G1
demand: ../../data/basu10/demand.csv
grid:
  b_matrix: ../../data/basu10/b_matrix.csv
methods:
  counterfactual: {type: counterfactual, weights: {cost: 1}}
  optimum: {type: optimum, weights: {cost: 1}}
sweep:
  methods.*.weights.emissions: [0, 1, 2, 5, 12]
