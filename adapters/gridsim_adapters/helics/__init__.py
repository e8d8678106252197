"""`solver: helics`, for which the grid is another HELICS federate."""
