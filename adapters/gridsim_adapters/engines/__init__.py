"""The code that runs inside a simulator's own process. To start quickly, it imports no gridsim."""
