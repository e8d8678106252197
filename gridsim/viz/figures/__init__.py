"""Each figure, written once. They take plain arrays and frames, from results or a live model."""
