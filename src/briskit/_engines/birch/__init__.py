"""BIRCH's tree of clustering features: its arrays, and the insertion of rows."""
