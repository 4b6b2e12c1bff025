"""`sumsq app`: regression on one page in the browser, for one person on their own machine.

A tab keeps all its choices in its own address, and sends them with each request, so the server holds only
files and caches. `choices` reads those into a call of the public API, `shelf` runs it, `views` fills the
templates, and `server` guards and routes the requests.
"""
