"""Where a table stands among a grid's rows: its header, its body and its end."""
