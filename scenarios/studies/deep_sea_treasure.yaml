# yaml-language-server: $schema=../schema.json
# Hayes 2020, section 2.8: a threshold finds every point of the front, and a weighted sum does not.
format: 1
kind: deep_sea_treasure
seed: 1
runs: 5
methods:
  at least 1: {type: tlq, threshold: 1}
  at least 2: {type: tlq, threshold: 2}
  at least 3: {type: tlq, threshold: 3}
  at least 5: {type: tlq, threshold: 5}
  at least 8: {type: tlq, threshold: 8}
  at least 16: {type: tlq, threshold: 16}
  at least 24: {type: tlq, threshold: 24}
  at least 50: {type: tlq, threshold: 50}
  at least 74: {type: tlq, threshold: 74}
  at least 124: {type: tlq, threshold: 124}
  cheap steps: {type: q_learning, step_cost: 6}
  dear steps: {type: q_learning, step_cost: 7}
