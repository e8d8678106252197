# yaml-language-server: $schema=schema.json
# Basu's ten units on the New England 39-bus network, whose AC losses govern the balance.
# They are far below those of his B-matrix, so these costs cannot be compared with basu10's.
format: 1
kind: dispatch
seed: 1
runs: 5
generators: ../data/basu10/generators.csv
slack: G1
demand: ../data/basu10/demand.csv
grid:
  network: case39
  losses: ac
methods:
  difference: {type: q_learning, reward: difference}
  counterfactual: {type: counterfactual, weights: {cost: 1, emissions: 0}}
  cheapest: {type: optimum, weights: {cost: 1, emissions: 0}}
