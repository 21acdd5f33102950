"""The estimators on Dask's arrays and data frames. This is loaded only when one is passed.

``blocks`` cuts the input into aligned blocks of rows, and makes a pass over them: a step for each
block, then a merge in order. ``calls`` takes each call that the base estimator hands over.
``answers`` and ``scores`` serve every fitted estimator, and each other module fits one family.

Steps keep no state on the workers, so Dask can repeat any of them on another.
"""
