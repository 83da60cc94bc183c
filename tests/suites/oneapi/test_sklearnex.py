"""scikit-learn-intelex's estimators on the GPU, with no fallback, against scikit-learn's."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import sklearnex
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, r2_score

POINTS, LABELS = make_blobs(1500, 12, centers=4, random_state=1)
VALUES = POINTS @ np.linspace(-2, 3, 12) + 5

pytestmark = pytest.mark.parametrize("dtype", ["f4", "f8"])


def both(name: str, run: Callable[[Any], Any], **parameters: Any) -> tuple[Any, Any]:
    """What `run` gives for the offloaded estimator, and for the stock one."""
    module, estimator = name.split(".")

    def result(package: str) -> Any:
        return run(getattr(importlib.import_module(f"{package}.{module}"), estimator)(**parameters))

    strict = {"allow_fallback_to_host": False, "allow_sklearn_after_onedal": False}
    with sklearnex.config_context(target_offload="gpu", **strict):
        offloaded = result("sklearnex")
    return offloaded, result("sklearn")


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("cluster.KMeans", {"n_clusters": 4, "random_state": 1}), ("cluster.DBSCAN", {"eps": 5})],
)
def test_clustering(name: str, parameters: dict[str, Any], dtype: str) -> None:
    labels = both(name, lambda model: model.fit(POINTS.astype(dtype)).labels_, **parameters)
    assert len(set(labels[1])) > 1
    assert adjusted_rand_score(*labels) > 0.99


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("linear_model.LogisticRegression", {"solver": "newton-cg"}),
        ("neighbors.KNeighborsClassifier", {"algorithm": "brute"}),
        ("svm.SVC", {}),
        ("svm.SVC", {"kernel": "linear"}),
        ("ensemble.RandomForestClassifier", {"n_estimators": 10, "random_state": 1}),
        ("ensemble.ExtraTreesClassifier", {"n_estimators": 10, "random_state": 1}),
    ],
)
def test_classification(name: str, parameters: dict[str, Any], dtype: str) -> None:
    x = POINTS.astype(dtype)
    ours, stock = both(name, lambda m: m.fit(x[::2], LABELS[::2] % 2).predict(x), **parameters)
    assert (ours == stock).mean() > 0.99


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("linear_model.LinearRegression", {}),
        ("linear_model.Ridge", {}),
        ("neighbors.KNeighborsRegressor", {"algorithm": "brute"}),
        ("ensemble.RandomForestRegressor", {"n_estimators": 10, "random_state": 1}),
    ],
)
def test_regression(name: str, parameters: dict[str, Any], dtype: str) -> None:
    x, y = POINTS.astype(dtype), VALUES.astype(dtype)
    assert r2_score(*both(name, lambda model: model.fit(x, y).predict(x), **parameters)) > 0.98


def test_principal_components(dtype: str) -> None:
    x = POINTS.astype(dtype)
    ours, stock = both("decomposition.PCA", lambda model: model.fit(x).explained_variance_)
    np.testing.assert_allclose(ours, stock, 1e-3, 1e-3)
