"""K-means: seeding, and Lloyd's iteration.

Both work on *points*, which hide how the rows are stored and how the nearest centre is found.
"""
