"""Leading singular values and vectors of a matrix that may be sparse, and centred without a copy.

Every solver works on the matrix's short side, through the products of ``matrix.Matrix``.
"""
