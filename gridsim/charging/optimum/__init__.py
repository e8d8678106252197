"""Central planning: what `optimum` and `mpc` share, and the optimum with its bound."""
