"""Tune a pipeline that reads handwritten digits, choosing among three kinds of classifier."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

pipeline = Pipeline([("scale", StandardScaler()), ("reduce", PCA()), ("model", SVC())])
reductions = {"reduce__n_components": [15, 30, 45]}
grid = [
    {
        **reductions,
        "model": [SVC()],
        "model__C": [0.1, 1, 10, 100],
        "model__gamma": [0.001, 0.003, 0.01, 0.03],
    },
    {
        **reductions,
        "model": [KNeighborsClassifier()],
        "model__n_neighbors": [1, 3, 5, 9, 15],
        "model__weights": ["uniform", "distance"],
    },
    {
        **reductions,
        "model": [RandomForestClassifier(random_state=0)],
        "model__n_estimators": [100, 200],
        "model__max_depth": [8, None],
    },
]
search = GridSearchCV(pipeline, grid, cv=5, n_jobs=-1).fit(X_train, y_train)

best = search.best_estimator_
print(f"Cross-validated accuracy: {search.best_score_:.3f}")
print(f"Test accuracy: {accuracy_score(y_test, best.predict(X_test)):.3f}")
print(f"Conclusion: {best['model']} on {best['reduce'].n_components} components")
