"""One module for each framework: the only code that imports one, and only when it is needed.

Workers import these modules, so the rules in `measure/worker/__init__.py` hold here too.
"""
