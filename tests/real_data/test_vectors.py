import json

import pytest

from monitor.stats.measure import measure


def under_published_names(matrix):
    result = measure(matrix)
    metrics, classes = result["metrics"], result["per_class"].values()
    return metrics | {
        "mcc": result["mcc"],
        "cohen_kappa": metrics["kappa"],
        "f1_macro": metrics["macro_f1"],
        "f1_weighted": sum(row["n"] * row["f1"] for row in classes if row["n"]) / result["n"],
    }


def test_published_matrices(data):
    vectors = json.loads((data / "vectors.json").read_text())["vectors"]
    assert len(vectors) == 20
    for vector in vectors:
        found = under_published_names(vector["matrix"])
        exact = {name: found[name] for name in vector["exact"]}
        assert exact == pytest.approx(vector["exact"], abs=1e-12), vector["name"]
        for name, figure in vector["published"].items():
            rounding = max(0.5 * 10 ** -(figure["digits"] or 0), 1e-15)
            assert found[name] == pytest.approx(figure["value"], abs=rounding), (vector["name"], name)
