"""Converts the user's own Python by running it on stand-ins for arrays and frames.

A stand-in builds nodes where the real thing would compute, and refuses whatever it does not
know. From the bottom up:

    session                      the state of one trace, and how it refuses
    elements, ufuncs, recoding,
    reductions, strings, calendar  what NumPy and pandas do to values, on values of the graph
    symbolic, loops, cells, arrays,
    accessors, labelled, frames  the stand-ins
    library                      the functions of NumPy, pandas and Python that take them
    namespace                    gives the user's functions those, in place of the real ones
    step                         traces one step, and checks it against the real one
"""
