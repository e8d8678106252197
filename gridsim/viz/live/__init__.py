"""`gridsim serve`: Mesa's SolaraViz around a scenario's model."""
