"""Tables to read and to hand in.

Whatever is tabulated first becomes a `layout.TableLayout`, and each format is written once, from that.

| Stage | Modules |
|---|---|
| What a comparison holds | `choices`, `terms`, `compared` |
| To a layout | `side_by_side` and `thesis` for a comparison; `frames` for any other table |
| To a format | `markup`, `latex`, `word`, `excel`; and `delimited`, which keeps every digit |
| To a file | `saving` |

`regression` is the workbook that imitates Excel's own tool.
"""
