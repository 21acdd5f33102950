"""Decision trees with exact splits, and their exporters."""

from briskit._reexport import reexport
from briskit.tree._c45 import C45Classifier
from briskit.tree._classifier import DecisionTreeClassifier
from briskit.tree._graphviz import export_graphviz
from briskit.tree._id3 import ID3Classifier
from briskit.tree._plot import plot_tree
from briskit.tree._regressor import DecisionTreeRegressor
from briskit.tree._text import export_rules, export_text

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "export_graphviz",
    "export_rules",
    "export_text",
    "plot_tree",
]
__getattr__, __dir__ = reexport(__name__)
