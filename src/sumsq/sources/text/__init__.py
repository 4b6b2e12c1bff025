"""Tables that people wrote or programs printed: delimited text, sheets and JSON Lines.

A format in `grids` gives rows of text. `structure` finds the table among them, `totalling` its rows that
only sum up others, and `notation` how each column is written. `evidence` keeps what they learn, and `table`
reads the rows accordingly. That is all plain Python, which starts fast; `notation.blocks` is a short cut
through polars for the bulk of a large file.
"""
