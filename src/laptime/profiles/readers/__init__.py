"""One module for each kind of file. A reader gives spans or totals; `aggregate` does the rest."""
