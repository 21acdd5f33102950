"""Compare five regressors on a curved response, then find which columns the best one needs."""

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR

X, y = make_friedman1(n_samples=12_000, n_features=12, noise=1, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

models = {
    "least squares": LinearRegression(),
    "quadratic lasso": make_pipeline(StandardScaler(), PolynomialFeatures(2), LassoCV()),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsRegressor(15)),
    "random forest": RandomForestRegressor(random_state=0),
    "support vectors": make_pipeline(StandardScaler(), SVR(C=10)),
}
errors = {}
for name, model in models.items():
    scores = cross_val_score(
        model, X_train, y_train, scoring="neg_root_mean_squared_error", n_jobs=-1
    )
    errors[name] = -scores.mean()
    print(f"{name:16} RMSE {errors[name]:.2f}")

ranking = sorted(errors, key=errors.__getitem__)
best = models[ranking[0]].fit(X_train, y_train)
print(f"Test RMSE: {root_mean_squared_error(y_test, best.predict(X_test)):.2f}")
losses = permutation_importance(best, X_test, y_test, n_repeats=3, random_state=0)
needed = np.flatnonzero(losses.importances_mean > 0.01).tolist()
print(f"Conclusion: {' beats '.join(ranking[:3])}; columns {needed} matter")
