"""Tables that people wrote or programs printed: delimited text, sheets and JSON Lines.

A format (`delimited`, `sheets`, `jsonl`) gives rows of text. `layout` finds the table among them, `body`
and `totals` pick its rows, `spelling` decides how each column is written, and `cells` reads it. That is all
plain Python, which starts fast; `blocks` is a short cut through polars for the bulk of a large file.
"""
