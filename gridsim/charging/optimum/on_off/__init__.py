"""A quick planner for on/off cars alone: the lowest daily peaks, then the flattest load."""
