"""What outside knowledge an analysis had, and how well expected effects do with no training."""

import numpy as np

from psyfold.arrays import Floats
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.folds import HeldOut
from psyfold.evaluation.preparation import Scaler
from psyfold.evaluation.saved import SavedModel
from psyfold.files import Rows
from psyfold.statistics.result import Result, metrics_table
from psyfold.statistics.targets import metrics_of


def add_knowledge(result: Result, subjects: Dataset, model: SavedModel) -> None:
    """Add the model's outside knowledge to the summary, its methods text and the metrics."""
    if not (sentences := model.description.get("knowledge")):
        return
    result.summary["methods"][model.procedure.method]["text"] += sentences
    referenced = any(known.reference for known in subjects.knowledge.values())
    unused = referenced and getattr(model.classifier.model, "referenced", None) is None
    result.summary["knowledge"] = {"sentences": sentences, "reference_unused": unused}
    if (scores := expected_scores(subjects)) is not None:
        metrics = metrics_of(subjects, HeldOut.without_folds(scores), "loo", dependence=1)
        main = metrics.about["main"]
        result.summary["knowledge"]["expected"] = estimate = metrics.estimate(main)
        header, rows = metrics_table({"expected": {main: estimate}})
        result.tables["metrics"] = Rows(header, [*result.tables["metrics"].rows, *rows])


def expected_scores(subjects: Dataset) -> Floats | None:
    """Score everyone by the expected effects, without labels. A fusion's parts count alike."""
    scores = []
    for part, known in subjects.knowledge.items():
        if known.expected is not None:
            features = subjects.part(part).transformed().features
            scores.append(Scaler.fit_apply(features)[1] @ known.expected)
    if not scores:
        return None
    return Scaler.fit(columns := np.transpose(scores)).apply(columns).mean(axis=1)
