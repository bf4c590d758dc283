"""What alerts can be about, and which settings apply to each."""

from collections import defaultdict

from monitor.alerts.alert import Rule, Severity, Subject
from monitor.config.channels import route
from monitor.config.models import Model, is_pattern
from monitor.config.root import Config
from monitor.config.rules import RuleSettings, SegmentRule
from monitor.core.catalog import NO_SERIES, Catalog, Series
from monitor.core.counts import Clock
from monitor.core.labels import positive_among


def subject_of(series: Series) -> Subject:
    return Subject(series.model, f"{series.segment}={series.value}" if series.segment else None)


class Subjects(list[Subject]):
    """Every model and segment, by the number of its series."""

    def __init__(self, config: Config, catalog: Catalog) -> None:
        self.config = config
        self.numbers: dict[Subject, int] = {}
        self.families: dict[str | None, list[int]] = defaultdict(list)  # a model, and then its segments
        self.places: list[int] = []  # of each series in its family
        self.named = [name for name in config.models if not is_pattern(name)]
        self._sizes: list[int] = []
        self.follow(catalog)

    def follow(self, catalog: Catalog) -> None:
        """Moves to a catalog that holds all that the last one did."""
        self.catalog = catalog
        sizes = [len(catalog.series), len(catalog.classes), len(catalog.predictors)]
        if sizes == self._sizes:
            return
        self._sizes = sizes
        for number in range(len(self), len(catalog.series)):
            subject = subject_of(catalog.series[number])
            self.append(subject)
            self.numbers[subject] = number
            self.places.append(len(self.families[subject.model]))
            self.families[subject.model].append(number)
        self._classes = catalog.classes_by_model()
        live = {predictor.version for predictor in catalog.predictors if not predictor.shadow}
        self.shadows = {predictor.version for predictor in catalog.predictors} - live

    def settings(self, model: str | None) -> Model:
        return self.config.model(model or "*")

    def settings_of(self, series: int) -> Model:
        return self.settings(self[series].model)

    def classes(self, model: str) -> list[str]:
        return list(self._classes.get(self.catalog.models.get(model, NO_SERIES), ()))

    def positive(self, model: str) -> str | None:
        return positive_among(self.classes(model), self.settings(model).positive)

    def clock(self, model: str | None) -> Clock:
        """The one that its windows go by."""
        return Clock.LABEL if self.settings(model).settle is None else Clock.JUDGED

    def watches(self, subject: Subject, rule: Rule) -> bool:
        stated: RuleSettings | None = getattr(self.settings(subject.model), rule)
        if stated is None or stated.severity == "off":
            return False
        if subject.segment is None:
            return True
        return (
            isinstance(stated, SegmentRule)
            and stated.segments
            and self.numbers.get(subject) not in self.shadows
        )

    def severity(self, subject: Subject, rule: Rule, suggested: Severity) -> Severity:
        """A segment alone wakes nobody."""
        stated = getattr(self.settings(subject.model), rule).severity
        return "ticket" if subject.segment else stated or suggested

    def channels(self, model: str | None, severity: Severity) -> list[str]:
        return route(self.config.channels, self.settings(model).channels, model, severity)

    @property
    def links(self) -> str:
        """The address of an alert's page, but for its id."""
        http = self.config.http
        return f"{(http.public_url or f'http://{http.listen}').rstrip('/')}/alerts/"
