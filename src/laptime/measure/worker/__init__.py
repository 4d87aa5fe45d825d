"""The code that runs inside a worker.

A worker may run under another interpreter in which laptime is not installed. So this package, and
all it imports, uses the standard library alone, relative imports, and syntax that Python 3.9 reads.
"""
