"""Which metrics each kind of target is scored by, and which way each metric is better."""

from textsweep.targets.target import Target

TWO_CLASS_METRICS = ("f1", "precision", "recall", "roc_auc", "average_precision", "break_even")
LOWER_IS_BETTER = ("log_loss", "mae", "rmse", "cost")
_MANY_CLASSES = 10  # with more classes, top-3 accuracy is reported too


def metrics_of(target: Target) -> list[str]:
    """Return the names of the metrics that a run reports, in the order of its tables."""
    space, cost = target.space, ["cost"] if target.rule.costs else []
    if not space.has_classes:
        return ["mae", "rmse", "pearson", "spearman", "in_range"]
    if space.is_multilabel:
        count_metrics = ["f1_micro", "f1_macro", "precision_micro", "recall_micro"]
        return [*count_metrics, "average_precision", "exact_match", "log_loss"]
    if space.is_ordered:
        return ["mae", "kappa", "spearman", "accuracy", "log_loss", *cost]
    binary_metrics = TWO_CLASS_METRICS if target.rule.positive else ()
    top_k_metrics = ["top3_accuracy"] if len(target.labels) > _MANY_CLASSES else []
    return [
        *cost,
        "accuracy",
        "balanced_accuracy",
        "f1_macro",
        *binary_metrics,
        "log_loss",
        *top_k_metrics,
    ]


def default_metric(target: Target, is_imbalanced: bool = False, on_pairs: bool = False) -> str:
    """Return what `metric=auto` stands for."""
    if target.rule.costs:
        return "cost"
    if on_pairs and not target.space.has_classes:
        return "spearman"  # the standard measure of similarity and relevance scores
    if target.space.has_distances:
        return "mae"
    if target.space.is_multilabel:
        return "f1_micro"
    if not is_imbalanced:
        return "accuracy"
    return "f1" if target.rule.positive else "f1_macro"


def loss_metric(target: Target) -> str:
    """Return the metric that tells two models apart on the fewest rows. It breaks ties."""
    return "log_loss" if target.space.has_classes else "rmse"


def common_metric(target: Target) -> str:
    """Return a metric that every run with this kind of target has, whatever it was chosen by."""
    return "mae" if target.space.has_distances else "f1_macro"


def signed_score(metric: str, score: float) -> float:
    """Return the score with its sign set so that higher is better."""
    return -score if metric in LOWER_IS_BETTER else score
