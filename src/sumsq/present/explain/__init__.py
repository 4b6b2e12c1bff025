"""The worked explanation of a fit: a list of blocks, which can be written as text, Markdown or HTML."""
