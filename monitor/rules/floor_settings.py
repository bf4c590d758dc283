"""The settings of `floor`: limits on any metrics, of a model or of its classes."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, create_model, model_validator

from monitor.core.settings import Duration, Label, Settings, WindowSetting
from monitor.rules.rule import SegmentRuleSettings
from monitor.stats.limits import OF_A_CLASS, OF_A_MODEL, Definition, MetricLimit, usual_clear

_OF_SCORES = {"roc_auc", "pr_auc", "brier", "log_loss", "ece"}
# `for` says how long a floor must be crossed, so the metric of that name is spelt out.
_KEYS = {"for": "false_omission_rate"}


class _Limits(Settings):
    # A number is for MCC, or else for the only metric. Otherwise, it gives a number for each.
    clear: float | dict[str, float] | None = None

    @model_validator(mode="before")
    @classmethod
    def _made_of_counts(cls, value: Any) -> Any:
        if isinstance(value, dict) and (named := sorted(_OF_SCORES & value.keys())):
            raise ValueError(
                f"a window holds counts and no scores, so `{named[0]}` can have no floor; "
                "use a metric of the confusion matrix, such as `recall` or `precision`"
            )
        return value

    def stated(self, metrics: Mapping[str, Definition], of_class: str | None) -> Iterator[MetricLimit]:
        keys = {_KEYS.get(name, name): name for name in metrics}
        floors = {key: floor for key in keys if (floor := getattr(self, key)) is not None}
        clears = self._clears(list(floors))
        for key, floor in floors.items():
            name = keys[key]
            limit = MetricLimit(
                name, of_class, floor, clears.get(key, usual_clear(name, metrics[name], floor))
            )
            metric = metrics[name]
            if not (limit.sign * (limit.clear - floor) >= 0 and metric.least <= limit.clear <= metric.most):
                way, end = ("less", metric.least) if metric.lower_is_better else ("more", metric.most)
                raise ValueError(
                    f"`clear` is the {limit.words} at which the alert resolves, "
                    f"so make it {floor} or {way}, as far as {end:g}"
                )
            yield limit

    def _clears(self, keys: list[str]) -> dict[str, float]:
        if self.clear is None:
            return {}
        if isinstance(self.clear, dict):
            if unknown := sorted(self.clear.keys() - set(keys)):
                raise ValueError(f"`clear` names `{unknown[0]}`, which has no floor here; give it one")
            return self.clear
        if "mcc" in keys or len(keys) == 1:
            return {"mcc" if "mcc" in keys else keys[0]: self.clear}
        raise ValueError("say which metric `clear` is for, as in `clear: {recall: 0.85}`")


def _with_keys(name: str, metrics: Mapping[str, Definition]) -> Any:
    fields: dict[str, Any] = {
        _KEYS.get(key, key): (float | None, Field(None, ge=metric.least, le=metric.most, allow_inf_nan=False))
        for key, metric in metrics.items()
    }
    return create_model(name, __base__=_Limits, __module__=__name__, **fields)


if TYPE_CHECKING:
    ClassLimits = _Limits
    ModelLimits = _Limits
else:
    ClassLimits, ModelLimits = _with_keys("ClassLimits", OF_A_CLASS), _with_keys("ModelLimits", OF_A_MODEL)


class FloorSettings(SegmentRuleSettings, ModelLimits):
    classes: dict[Label, ClassLimits] = Field(default_factory=dict)
    window: WindowSetting | None = None  # the model's first, unless stated
    hold: Duration = Field(0, alias="for")
    min_pairs: int = Field(100, ge=1)
    min_cases: int = Field(20, ge=1)  # of those that a class's metric rests on, such as positives for recall

    @cached_property
    def limits(self) -> list[MetricLimit]:
        of_classes = (limit for name, own in self.classes.items() for limit in own.stated(OF_A_CLASS, name))
        return [*self.stated(OF_A_MODEL, None), *of_classes]

    @model_validator(mode="after")
    def _can_fire_and_clear(self) -> Self:
        limited = {limit.of_class for limit in self.limits}
        if bare := [name for name in self.classes if name not in limited]:
            raise ValueError(f"class {bare[0]!r} has no limit; give one such as `recall: 0.8`")
        if not limited:
            raise ValueError("a floor needs a limit, such as `mcc: 0.4` or `recall: 0.8`")
        return self
