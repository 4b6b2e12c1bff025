"""The formats that give rows of text: delimited text, sheets, markup and JSON Lines."""
