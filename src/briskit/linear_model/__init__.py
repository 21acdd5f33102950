"""Linear models for regression and classification."""

from briskit._reexport import reexport
from briskit.linear_model._bayes import BayesianRidge
from briskit.linear_model._elastic_net import ElasticNet, Lasso
from briskit.linear_model._elastic_net_cv import ElasticNetCV, LassoCV
from briskit.linear_model._gradient_descent import GradientDescentRegressor
from briskit.linear_model._least_angle import Lars
from briskit.linear_model._least_squares import LinearRegression, SimpleLinearRegression
from briskit.linear_model._logistic import LogisticRegression
from briskit.linear_model._paths import enet_path, lasso_path
from briskit.linear_model._ridge import Ridge
from briskit.linear_model._ridge_cv import RidgeCV
from briskit.linear_model._sgd_classifier import SGDClassifier
from briskit.linear_model._sgd_regressor import SGDRegressor

__all__ = [
    "BayesianRidge",
    "ElasticNet",
    "ElasticNetCV",
    "GradientDescentRegressor",
    "Lars",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
    "RidgeCV",
    "SGDClassifier",
    "SGDRegressor",
    "SimpleLinearRegression",
    "enet_path",
    "lasso_path",
]
__getattr__, __dir__ = reexport(__name__)
