"""Trees with a branch for each category, behind ID3 and C4.5.

A row whose value is missing goes down every branch, with a share of its weight. So a node holds
*entries*, each a row and a weight. The tree grows a level at a time: ``rating`` finds each column's
best test in every node of the level, and ``grow`` chooses among the columns and deals the entries.
"""
