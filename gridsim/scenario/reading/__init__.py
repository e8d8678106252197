"""Reads users' tables as they save them. Each step gives a right answer or names what is unclear.

1. `formats` turns any file into a `Sheet` of cells, with `delimited`, `header` and `nem12`.
2. `tables` checks a sheet of undated numbers, such as generators. That is all for those.
3. `recording` turns a dated sheet into readings on even steps. In order: `reshape` gives each time
   a row; `columns` says what each column is for; `times` and `labels` read the times; `layout`
   finds the homes; `timeline` follows clock changes; and `meters` turns readings into kW.
4. `resampling` fills the gaps, and brings the readings to the run's step.

`channels`, `names`, `numerals`, `stamps` and `units` know how one cell may be written.
"""
