import pytest

from monitor.config.load import load
from monitor.core.errors import UsageError


@pytest.fixture
def model(tmp_path):
    def read(entry, everyone="{}"):
        path = tmp_path / "monitor.yaml"
        path.write_text(f'models:\n  "*": {everyone}\n  m: {entry}\n')
        return load(path).model("m")

    return read


@pytest.mark.parametrize("spelt", ["off", "false", "No", '"off"', "{severity: off}", "{severity: False}"])
def test_ways_to_turn_a_rule_off(model, spelt):
    settings = model(f"{{drop: {spelt}, floor: {spelt}}}", everyone="{floor: {mcc: 0.4}}")
    assert (settings.drop.severity, settings.floor) == ("off", None)


@pytest.mark.parametrize(("rate", "a_year"), [("1/year", 1), ("2 / Month", 24), ("0.5", 0.5), ("1/day", 365)])
def test_rates_of_false_pages(model, rate, a_year):
    assert model(f"{{drop: {{false_pages: {rate}}}}}").drop.false_pages == pytest.approx(a_year)


def test_a_floor_takes_keys_from_a_wider_entry(model):
    floor = model("{floor: {mcc: 0.97}}", everyone="{floor: {mcc: 0.4, for: 5m}}").floor
    assert (floor.mcc, floor.hold, floor.limits[0].clear, floor.min_pairs) == (0.97, 300, 1, 100)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{floor: {mcc: 0.5, clear: 0.05}}", "make it 0.5 or more"),
        ("{floor: 40}", "floor"),
        ("{floor: {recall: 80}}", "floor.recall: expected less than or equal to 1, not '80'"),
        ("{floor: {recal: 0.8}}", "did you mean recall"),
        ("{floor: {window: 1h}}", "needs a limit"),
        ("{floor: {roc_auc: 0.8}}", "holds counts and no scores"),
        ("{floor: {fpr: 0.05, clear: 0.06}}", "make it 0.05 or less"),
        ("{floor: {recall: 0.8, precision: 0.5, clear: 0.9}}", "say which metric"),
        ("{floor: {recall: 0.8, clear: {f1: 0.9}}}", "names `f1`, which has no floor"),
        ("{floor: {cost: 500}}", "needs the model's `costs`"),
        ("{floor: {classes: {cat: {accuracy: 0.8}}}}", "unknown key"),
        ("{floor: {classes: {cat: {}}}}", "'cat' has no limit"),
        ("{classes: [cat, dog], floor: {classes: {cta: {recall: 0.8}}}}", "the nearest is 'cat'"),
        ("{drop: {false_pages: 1/decade}}", "give one such as 1/year"),
        ("{drop: {false_pages: nan}}", "false_pages"),
        ("{drop: {severity: loud}}", "ticket"),
        ("{drop: 0.1}", "`min`"),
        ("{no_outcomes: {expect_every: 0}}", "expect_every"),
        ("{rejects: {share: 0.02}}", 'line 3: models.m.rejects: .* move it under "\\*"'),
        *((f"{{{rule}: off}}", "concerns no one model") for rule in ("unmatched", "gap", "behind")),
    ],
)
def test_mistakes(model, entry, message):
    with pytest.raises(UsageError, match=message):
        model(entry)
