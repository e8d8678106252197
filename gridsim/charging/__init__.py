"""Electric-vehicle charging on a feeder, after Taylor et al. 2014."""
