import numpy as np
import pandas as pd


def houses(n_rows=100):
    """Return a table in which the city and the area settle both the price and the sale."""
    rng = np.random.default_rng(0)
    city, area = rng.choice(["Bonn", "Köln", "上海"], n_rows), rng.uniform(30, 150, n_rows).round(1)
    price = (area * np.where(city == "Bonn", 30, 10) + rng.normal(0, 9, n_rows)).round(2)
    sold = np.where((city == "Bonn") ^ (area > 90), "yes", "no")
    return pd.DataFrame({"city": city, "area": area, "price": price, "sold": sold})


def with_cell(column, value, frame=None):
    frame = (houses() if frame is None else frame).astype({column: object})
    frame.loc[5, column] = value
    return frame
