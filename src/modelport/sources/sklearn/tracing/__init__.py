"""Converts the user's own Python by running it on stand-ins for arrays and frames.

A stand-in builds nodes where the real thing would compute, and refuses whatever it does not
know. From the bottom up:

    session                         the state of one trace, and how it refuses
    elements, ufuncs, recoding,
    reductions, strings, calendar   what NumPy and pandas do, on values of the graph
    symbolic, loops, cells, arrays,
    accessors, labelled, frames,
    dummies, constants              the stand-ins
    of_numpy, of_pandas, of_python  the libraries' functions, for stand-ins
    namespace                       gives the user's code those, in place of the real ones
    step                            traces one step, and checks it against the real one
"""
