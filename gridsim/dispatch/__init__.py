"""Economic-emission dispatch. Equation numbers are those of Hayes 2020."""
