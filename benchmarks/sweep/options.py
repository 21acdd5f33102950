"""What the sweep may draw for each public name: its options, and how large an input may be."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Choices:
    """The draws for one name. The limits keep scikit-learn's time to seconds."""

    options: dict[str, list[Any]] = field(default_factory=dict)
    """Values beside the defaults."""
    rows: int = 300_000
    cells: int = 6_000_000
    always: dict[str, Any] = field(default_factory=dict)
    positive: bool = False
    """The input is counts."""


_METRICS = ["manhattan", "cosine", "chebyshev", "correlation", "hamming"]
_NEAR = {"n_neighbors": [1, 15, 50], "metric": _METRICS, "algorithm": ["brute", "ball_tree"]}
_VOTES = Choices(_NEAR | {"weights": ["distance"]}, 30_000, 1_000_000)
_TREE = {
    "max_depth": [3, 10],
    "min_samples_leaf": [5, 0.01],
    "max_features": ["sqrt", 0.5],
    "max_leaf_nodes": [50],
    "ccp_alpha": [0.001],
}
_CLASS_TREE = _TREE | {"criterion": ["entropy"], "class_weight": ["balanced"]}
_FOREST = {"bootstrap": [False], "max_samples": [0.3], "oob_score": [True]}
_BAGGING = Choices(_FOREST | {"max_features": [0.5]}, 20_000, 200_000)
_LINEAR = {"fit_intercept": [False], "positive": [True]}
_LASSO = _LINEAR | {"alpha": [0.1, 0.01, 0.001]}
_SGD = {"penalty": ["l1", "elasticnet"], "average": [True], "early_stopping": [True]}
_SVM = {"kernel": ["linear", "poly", "sigmoid"], "C": [0.1, 10]}
_MLP = Choices(
    {
        "hidden_layer_sizes": [(16,), (64, 32), (256, 128)],
        "activation": ["tanh", "logistic"],
        "solver": ["sgd", "lbfgs"],
        "batch_size": [32],
        "early_stopping": [True],
    },
    10_000,
    1_000_000,
    {"max_iter": 20},
)
_FEW = {"n_components": [2, 8, 30]}
_SCORE = Choices(rows=3_000_000)
_SILHOUETTE = Choices({"metric": _METRICS[:2]}, 8000, 500_000)

CHOICES = {
    "cluster.AffinityPropagation": Choices({"damping": [0.9]}, 1200, 100_000),
    "cluster.AgglomerativeClustering": Choices(
        {"linkage": ["single", "average", "complete"], "metric": _METRICS[:2], "n_clusters": [20]},
        8000,
        400_000,
    ),
    "cluster.Birch": Choices({"threshold": [1.5, 4], "n_clusters": [None]}, 6000, 200_000),
    "cluster.DBSCAN": Choices(
        {"eps": [0.2, 1.5, 4], "min_samples": [2, 30], "metric": _METRICS[:2]}, 20_000, 500_000
    ),
    "cluster.KMeans": Choices(
        {"n_clusters": [3, 30, 100], "n_init": [4], "init": ["random"], "algorithm": ["elkan"]},
        cells=3_000_000,
    ),
    "cluster.MeanShift": Choices({"bin_seeding": [True], "cluster_all": [False]}, 700, 20_000),
    "cluster.SpectralClustering": Choices(
        {
            "affinity": ["nearest_neighbors"],
            "assign_labels": ["discretize", "cluster_qr"],
            "n_clusters": [3],
        },
        2500,
        100_000,
        {"gamma": 0.02},
    ),
    "cluster.estimate_bandwidth": Choices({"quantile": [0.05]}, 5000, 300_000),
    "decomposition.DictionaryLearning": Choices(
        {"fit_algorithm": ["cd"], "transform_algorithm": ["lasso_lars", "threshold"]},
        1000,
        100_000,
        {"n_components": 12, "max_iter": 5},
    ),
    "decomposition.FactorAnalysis": Choices(
        _FEW | {"rotation": ["varimax"], "svd_method": ["lapack"]}, 50_000, 300_000
    ),
    "decomposition.FastICA": Choices(
        {"algorithm": ["deflation"], "fun": ["exp", "cube"], "whiten_solver": ["eigh"]} | _FEW,
        50_000,
        500_000,
        {"n_components": 3},
    ),
    "decomposition.LatentDirichletAllocation": Choices(
        _FEW | {"learning_method": ["online"]}, 2000, 300_000, {"max_iter": 3}, True
    ),
    "decomposition.NMF": Choices(
        _FEW | {"solver": ["mu"], "init": ["random"], "alpha_W": [0.001], "l1_ratio": [0.5]},
        50_000,
        1_000_000,
        {"n_components": 4},
        True,
    ),
    "decomposition.PCA": Choices(
        {"n_components": [2, 8, 0.9], "whiten": [True], "svd_solver": ["full", "randomized"]}
    ),
    "decomposition.TruncatedSVD": Choices(_FEW | {"algorithm": ["arpack"]}),
    "ensemble.BaggingClassifier": _BAGGING,
    "ensemble.BaggingRegressor": _BAGGING,
    "ensemble.RandomForestClassifier": Choices(
        _CLASS_TREE | _FOREST, 30_000, 500_000, {"n_estimators": 30}
    ),
    "ensemble.RandomForestRegressor": Choices(
        _TREE | _FOREST, 20_000, 150_000, {"n_estimators": 20}
    ),
    "linear_model.BayesianRidge": Choices({"compute_score": [True]}),
    "linear_model.ElasticNet": Choices(_LASSO | {"l1_ratio": [0.1, 0.9]}),
    "linear_model.ElasticNetCV": Choices(_LINEAR | {"l1_ratio": [[0.3, 0.9]]}, cells=300_000),
    "linear_model.Lars": Choices({"n_nonzero_coefs": [5], "fit_path": [False]}),
    "linear_model.Lasso": Choices(_LASSO | {"selection": ["random"]}),
    "linear_model.LassoCV": Choices(_LINEAR | {"cv": [3, 10]}, cells=500_000),
    "linear_model.LinearRegression": Choices(_LINEAR),
    "linear_model.LogisticRegression": Choices(
        {
            "C": [0.01, 100],
            "solver": ["liblinear", "newton-cholesky", "saga"],
            "l1_ratio": [1.0, 0.5],
            "class_weight": ["balanced"],
        },
        cells=1_500_000,
    ),
    "linear_model.Ridge": Choices(_LINEAR | {"alpha": [1e-3, 100], "solver": ["svd", "lsqr"]}),
    "linear_model.RidgeCV": Choices({"cv": [5], "alphas": [[1e-3, 0.1, 1, 10, 1e3]]}, 50_000),
    "linear_model.SGDClassifier": Choices(
        _SGD | {"loss": ["log_loss", "modified_huber"]}, cells=1_000_000
    ),
    "linear_model.SGDRegressor": Choices(_SGD | {"loss": ["huber"]}, cells=2_000_000),
    "linear_model.enet_path": Choices({"eps": [0.05], "l1_ratio": [0.1]}, cells=500_000),
    "linear_model.lasso_path": Choices({"eps": [0.05]}, cells=500_000),
    "metrics.accuracy_score": _SCORE,
    "metrics.mean_absolute_error": _SCORE,
    "metrics.mean_squared_error": _SCORE,
    "metrics.pairwise_distances": Choices({"metric": _METRICS}, 4000, 600_000),
    "metrics.r2_score": _SCORE,
    "metrics.root_mean_squared_error": _SCORE,
    "metrics.silhouette_samples": _SILHOUETTE,
    "metrics.silhouette_score": _SILHOUETTE,
    "naive_bayes.CategoricalNB": Choices(always={"min_categories": 21}, positive=True),
    "naive_bayes.GaussianNB": Choices(),
    "naive_bayes.MultinomialNB": Choices({"alpha": [0.1]}, positive=True),
    "neighbors.KNeighborsClassifier": _VOTES,
    "neighbors.KNeighborsRegressor": _VOTES,
    "neighbors.LocalOutlierFactor": Choices(_NEAR | {"novelty": [True]}, 15_000, 400_000),
    "neighbors.NearestNeighbors": Choices(_NEAR, 30_000, 1_000_000),
    "neighbors.kneighbors_graph": Choices(
        {"mode": ["distance"], "metric": _METRICS[:2]}, 15_000, 400_000, {"n_neighbors": 10}
    ),
    "neighbors.radius_neighbors_graph": Choices(
        {"mode": ["distance"], "radius": [0.2, 3]}, 8000, 400_000, {"radius": 1}
    ),
    "neural_network.MLPClassifier": _MLP,
    "neural_network.MLPRegressor": _MLP,
    "preprocessing.MinMaxScaler": Choices({"clip": [True]}),
    "preprocessing.Normalizer": Choices({"norm": ["l1", "max"]}),
    "preprocessing.PolynomialFeatures": Choices(
        {"interaction_only": [True], "include_bias": [False], "order": ["F"]}, cells=100_000
    ),
    "preprocessing.StandardScaler": Choices({"with_mean": [False], "with_std": [False]}),
    "semi_supervised.LabelSpreading": Choices(
        {"kernel": ["knn"], "alpha": [0.8]}, 4000, 200_000, {"gamma": 0.1}
    ),
    "svm.LinearSVC": Choices(
        {"C": [0.01, 10], "loss": ["hinge"], "penalty": ["l1"]}, 100_000, 500_000
    ),
    "svm.SVC": Choices(_SVM | {"probability": [True], "class_weight": ["balanced"]}, 6000, 200_000),
    "svm.SVR": Choices(_SVM | {"epsilon": [0.5]}, 5000, 200_000),
    "tree.DecisionTreeClassifier": Choices(_CLASS_TREE | {"splitter": ["random"]}, cells=1_000_000),
    "tree.DecisionTreeRegressor": Choices(
        _TREE | {"splitter": ["random"], "criterion": ["absolute_error"]}, 100_000, 500_000
    ),
}
