NEEDS = {
    name: {"takes_text": True, "large_rows": rows}
    for name, rows in {
        "C45Classifier": 3000,
        "DecisionTreeClassifier": 20_000,
        "DecisionTreeRegressor": 20_000,
        "ID3Classifier": 3000,
    }.items()
}
