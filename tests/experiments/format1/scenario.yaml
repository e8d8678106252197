format: 1
kind: dispatch
seed: 1
runs: 2
engine: auto
detail: full
methods:
  learner: {type: q_learning, weights: balanced, reward: difference, episodes: 3,
    alpha: 0.1, gamma: 0.0, epsilon: 0.2, epsilon_decay: null, exploration: 
      nearby, state: hour, start: free, slack_counterfactual: objectives, 
      scalarisation: linear}
sweep:
  methods.*.alpha: [0.1, 0.5]
limits: {}
published: []
generators:
- {name: A, p_min_mw: 10, p_max_mw: 150, a: 10, b: 2, c: 0.01}
- {name: B, p_min_mw: 10, p_max_mw: 100, a: 10, b: 3, c: 0.005}
slack: null
demand: [120.0, 150.0]
grid:
  b_matrix: null
  b0: null
  b00: 0.0
  network: null
  generators: {}
  losses: null
disturbances: []
gap: true
