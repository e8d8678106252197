"""The two small games of Hayes 2020, chapters 2 and 3, on the same learning rules."""
