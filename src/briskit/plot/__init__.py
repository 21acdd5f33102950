"""Pictures of data and models. Each function draws on Matplotlib axes, and returns them."""

from briskit.plot._clusters import dendrogram, explained_variance, silhouette
from briskit.plot._curves import descent_path, loss_curve, score_curve, search_curve
from briskit.plot._fits import confusion_matrix, fitted_line, importances, residuals
from briskit.plot._scatter import class_scatter, cluster_scatter, decision_boundary

__all__ = [
    "class_scatter",
    "cluster_scatter",
    "confusion_matrix",
    "decision_boundary",
    "dendrogram",
    "descent_path",
    "explained_variance",
    "fitted_line",
    "importances",
    "loss_curve",
    "residuals",
    "score_curve",
    "search_curve",
    "silhouette",
]
