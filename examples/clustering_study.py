"""Find how many groups a table holds, and see whether three methods agree on them."""

from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

table, _ = make_blobs(n_samples=20_000, n_features=20, centers=7, cluster_std=3, random_state=0)
X = make_pipeline(StandardScaler(), PCA(6)).fit_transform(table)

labels, silhouettes = {}, {}
for k in range(2, 11):
    labels[k] = KMeans(k, n_init=10, random_state=0).fit_predict(X)
    silhouettes[k] = silhouette_score(X, labels[k], n_jobs=-1)
    print(f"{k:2} clusters: silhouette {silhouettes[k]:.2f}")
best_k = max(silhouettes, key=silhouettes.__getitem__)

others = {"Ward": AgglomerativeClustering(best_k), "DBSCAN": DBSCAN(1, min_samples=50, n_jobs=-1)}
agreeing = []
for name, method in others.items():
    agreement = adjusted_rand_score(labels[best_k], method.fit_predict(X))
    print(f"{name} agrees with k-means to {agreement:.3f}")
    if agreement > 0.9:
        agreeing.append(name)
print(f"Conclusion: {best_k} groups, confirmed by {agreeing}")
