NEEDS = {
    "DecisionTreeClassifier": {"takes_text": True},
    "DecisionTreeRegressor": {"takes_text": True},
}
