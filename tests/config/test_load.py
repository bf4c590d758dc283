import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config import Config
from monitor.config.load import load
from monitor.core.errors import UsageError

CLEAN = """\
step: 10s
kafka:
  bootstrap_servers: broker:9092
models:
  "*":
    tags: {team: risk}
  fraud:
    threshold: 0.7
    floor: {mcc: 0.4, window: 24h}
channels:
  oncall:
    type: webhook
    url: https://hooks.example.com/a#b
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "monitor.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(path, **options)

    return read


def test_no_file_gives_the_defaults():
    assert load(None) == Config()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"Cannot read the configuration .*nowhere\.yaml: No such file"):
        load(tmp_path / "nowhere.yaml")


def test_entries_are_merged_key_by_key(read):
    config = read(CLEAN)
    fraud = config.model("fraud")
    assert (config.step, fraud.threshold, fraud.floor.mcc, fraud.tags) == (10, 0.7, 0.4, {"team": "risk"})
    assert config.model("other").floor is None


def test_an_entry_may_rely_on_a_wider_one(read):
    config = read('models:\n  "*": {floor: {mcc: 0.3}}\n  fraud: {floor: {window: 1d}}')
    assert (config.model("fraud").floor.mcc, config.model("fraud").floor.window.seconds) == (0.3, 86400)


def test_null_takes_back_what_a_wider_entry_set(read):
    config = read('models:\n  "*": {floor: {mcc: 0.3}}\n  fraud: {floor: null}')
    assert config.model("fraud").floor is None


def test_the_given_database_replaces_the_files_and_needs_none_of_its_variables(read):
    assert read("database: ${NOT_SET}", database="sqlite:///other.db").database == "sqlite:///other.db"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.rstrip(),
        f"---\n{CLEAN}...\n",
    ],
    ids=["mark", "utf-16", "crlf", "cr", "trailing space", "tab after colon", "no last newline", "markers"],
)
def test_a_file_saved_another_way_means_the_same(read, saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    "text",
    ["", "\n", "# nothing yet\n", "---\n", "kafka:\nsources:\nmodels:\nchannels:\nhttp:\nwindows:\nstep:\n"],
)
def test_what_is_left_empty_keeps_its_default(read, text):
    assert read(text) == Config()


def test_an_empty_entry_changes_nothing(read):
    config = read("models:\n  fraud:\n  churn:\n    tags:\n    windows:\n")
    assert config.model("fraud") == config.model("churn") == Config().model("any")


@pytest.mark.parametrize(
    "word", ["off", "no", "yes", "NO", "On", "007", "1:30", "1e5", "0x1F", "2026-03-01", "1_000"]
)
def test_words_that_yaml_would_turn_into_something_else_stay_as_typed(read, word):
    config = read(f"models:\n {word}:\n  positive: {word}\n  labels:\n   {word}: 1\n  tags:\n   t: {word}")
    model = config.model(word)
    assert (model.positive, model.labels, model.tags) == (word.lower(), {word.lower(): "1"}, {"t": word})


def test_a_where_value_stays_as_typed(read):
    typed = read("sources:\n- topic: t\n  where: {country: [NO, off, 007, 1:30]}")
    assert (
        typed.sources
        == Config(sources=[{"topic": "t", "where": {"country": ["NO", "off", "007", "1:30"]}}]).sources
    )


def test_switches_take_the_usual_words(read):
    assert [read(f"partitioned: {word}").partitioned for word in ("no", "off", "False")] == [False] * 3


def test_anchors_and_merges_work(read):
    config = read(
        "models:\n  a: &base {threshold: 0.2, positive: x}\n  b:\n    threshold: 0.9\n    <<: *base"
    )
    assert (config.model("b").threshold, config.model("b").positive) == (0.9, "x")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("${SET}", "a: [b #c ${SET}"),
        ("x-${UNSET:-a:b}-${EMPTY:-c}", "x-a:b-c"),
        ("$${SET} $SET $$5", "${SET} $SET $$5"),
    ],
)
def test_variables_are_filled_in_once_and_after_parsing(read, monkeypatch, typed, meant):
    monkeypatch.setenv("SET", "a: [b #c ${SET}")
    monkeypatch.setenv("EMPTY", "")
    assert read(f"models:\n  m:\n    tags:\n      t: {typed}").model("m").tags == {"t": meant}


def test_a_variable_with_an_empty_default_leaves_the_setting_out(read):
    assert read("heartbeat_url: ${UNSET:-}\nstep: ${UNSET:-}") == Config()


KEYS = "models channels http sources windows step floor mcc window type url labels tags kafka fields * a* <<"
WORDS = st.sampled_from([*KEYS.split(), "webhook", "alertmanager", "1", "1h", "null", "${X}", "${X:-}", ""])
TREES = st.recursive(
    WORDS.map(lambda word: word if word == "null" else f'"{word}"'),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(WORDS, inner, max_size=3).map(
            lambda entries: "{" + ", ".join(f'"{key}": {value}' for key, value in entries.items()) + "}"
        )
    ),
    max_leaves=8,
)
FRAMES = ["%s", "models: %s", "models: {m: %s}", "channels: {c: %s}", "sources: [%s]", "kafka: %s"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(frame=st.sampled_from(FRAMES), tree=TREES)
def test_any_file_is_refused_with_a_message_or_gives_every_model_its_settings(tmp_path_factory, frame, tree):
    path = tmp_path_factory.getbasetemp() / "generated.yaml"
    path.write_text(frame % tree)
    try:
        config = load(path)
    except UsageError as error:
        assert "line 1" in str(error)
    else:
        assert all(config.model(name).windows is not None for name in ("m", "ab", *config.models))
