"""Non-negative factors W and H of a matrix.

H is held transposed, so that each factor has one column for each component and one code updates
either. Callers hold BLAS to one thread.
"""
