"""Chooses the number of centres by cross-validation, behind a step that keeps the eight most telling features."""

from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from prizma import Config, PrizmaClassifier

wine = load_wine()
configs = [Config.preset("sensor", features=8, classes=3, centres=centres) for centres in (2, 8, 32)]
search = GridSearchCV(make_pipeline(SelectKBest(k=8), PrizmaClassifier()), {"prizmaclassifier__config": configs})
search.fit(wine.data, wine.target_names[wine.target])

for config, accuracy in zip(configs, search.cv_results_["mean_test_score"], strict=True):
    print(f"centres = {config.centres}: {accuracy:.3f}")
print(f"The first wine is {search.predict(wine.data[:1])[0]}")
assert search.best_score_ > 0.9
