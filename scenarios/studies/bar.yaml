# yaml-language-server: $schema=../schema.json
# Hayes 2020, figures 3.1 and 3.2: the multi-night bar problem, with and without decay.
format: 1
kind: bar
seed: 1
runs: 20
agents: 168
nights: 7
capacity: 6
methods:
  D: {type: q_learning, reward: difference}
  G: {type: q_learning, reward: global}
  L: {type: q_learning, reward: local}
sweep:
  methods.*.decay: [1.0, 0.99]
