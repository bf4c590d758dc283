import gzip
import os
import time
from contextlib import closing

import pytest

from monitor.config import Config
from monitor.core.events import Position
from monitor.core.times import HOUR
from monitor.daemon.worker import Worker
from monitor.query.status import status
from monitor.sources.files import FileSource, listing, watch
from monitor.store.database import Database
from tests.support.events import column
from tests.support.files import rejects_of, tally_of

SAVED = 1_767_225_600


class Folder:
    """A watched folder, with a clock that the test moves and positions kept as the database keeps them."""

    def __init__(self, path):
        self.path, self.ahead, self.positions, self.written = path, 0, {}, {}
        self.restart()

    def restart(self, *sources, **limits):
        config = Config(sources=sources or [{"file": str(self.path / "*")}])
        self.source = FileSource(config, self.positions, self.now, **limits)

    def now(self):
        return time.time() + self.ahead

    def save(self, name, saved, at=SAVED):
        (self.path / name).write_bytes(saved.encode() if isinstance(saved, str) else saved)
        os.utime(self.path / name, (at, at))

    def keep_writing(self, name, saved):
        """The file seems to have changed just now, however far ahead the clock is."""
        self.save(name, saved)
        self.written[name] = self.now()

    def batch(self):
        self.last = self.source.read()
        self.positions |= self.last.positions
        for name in self.last.dropped:
            del self.positions[name]
        return self.last

    def read(self, after=40):
        self.ahead += after
        pieces = self.batch().pieces
        while self.last.lag:
            pieces += self.batch().pieces
        return pieces

    def labels(self, after=40):
        return [label for piece in self.read(after) for label in column(piece.label)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder, real = Folder(tmp_path), listing.stamp

    def stamp(path):
        found, written = real(path), folder.written.get(path.name)
        return found._replace(changed=int(written * 1e9)) if found and written else found

    for module in (listing, watch):
        monkeypatch.setattr(module, "stamp", stamp)
    return folder


def test_a_file_is_read_once_even_if_it_is_touched_saved_again_or_renamed(folder):
    folder.save("a.csv", "id,actual\n1,cat\n")
    (piece,) = folder.read()
    assert (column(piece.label), piece.at.tolist()) == (["cat"], [SAVED * 10**6])
    assert folder.read() == []
    folder.restart()
    assert folder.read() == []
    folder.save("a.csv", "id,actual\n1,cat\n", at=SAVED + 99)
    assert folder.read() == []
    (folder.path / "a.csv").rename(folder.path / "b.csv")
    assert folder.read() == []


def test_a_position_that_the_first_release_stored_is_resumed(folder):
    stored = Position("file:598f4252874188b01215a0f3bf0ae82a:16:1767225600000000000:True", 2)
    folder.positions[str(folder.path / "a.csv")] = stored
    folder.save("a.csv", "id,actual\n1,cat\n2,dog\n")
    folder.restart()
    assert folder.labels() == ["dog"]


def test_later_exports_are_read_later_whatever_their_names(folder):
    folder.save("b.csv", "id,actual\n1,cat\n")
    folder.save("a.csv", "id,actual\n1,dog\n", at=SAVED + 1)
    assert folder.labels() == ["cat", "dog"]
    folder.save("c.csv", "id,actual\n1,cat\n", at=SAVED + 2)
    assert folder.labels() == ["cat"]


def test_an_edited_file_is_read_again_and_a_grown_one_only_from_its_new_rows(folder):
    folder.save("a.csv", "id,actual\n1,cat\n")
    folder.read()
    folder.save("a.csv", "id,actual\n1,dog\n")  # the same size and time
    (piece,) = folder.read()
    assert (column(piece.label), piece.read_before) == (["dog"], True)
    folder.save("a.csv", "id,actual\n1,dog\n2,cow\n", at=SAVED + 1)
    folder.restart()
    assert folder.labels() == ["cow"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_half_written_file_waits(folder, pack):
    whole = pack(b"id,actual\n1,cat\n2,horse\n")
    folder.save("a", whole[:-3])
    assert folder.read(after=0) == folder.read(after=5) == []
    assert folder.last.watermark is None
    folder.save("a", whole)
    assert folder.labels() == ["cat", "horse"]
    assert folder.last.watermark is not None


def test_a_last_line_without_an_end_is_read_in_the_end(folder):
    folder.save("a.csv", "id,actual\n1,cat")
    assert folder.labels() == ["cat"]


@pytest.mark.parametrize("pause", [1, 7])
@pytest.mark.parametrize(
    ("head", "line"), [("id,actual\n", "{0},c{0}\n"), ("", '{{"id":{0},"actual":"c{0}"}}\n')]
)
def test_a_log_that_never_rests_is_read_by_whole_lines(folder, head, line, pause):
    lines = [line.format(n) for n in range(70)]
    labels = []
    for n in range(70):
        folder.keep_writing("a.log", head + "".join(lines[:n]) + lines[n][:-3])
        labels += folder.labels(after=0) + folder.labels(after=pause)
    assert 70 - 31 <= len(labels) < 70
    folder.keep_writing("a.log", head + "".join(lines))
    assert labels + folder.labels(after=0) + folder.labels() == [f"c{n}" for n in range(70)]


def test_a_log_may_grow_while_it_is_read(folder, small_blocks):
    folder.restart(batch_rows=1)
    text, labels = "id,actual\n", []
    for n in range(80):
        text += f"{n},c{n}\n"
        folder.keep_writing("a.csv", text)
        folder.ahead += 1
        labels += [label for piece in folder.batch().pieces for label in column(piece.label)]
    assert labels == [f"c{n}" for n in range(len(labels))]
    assert len(labels) > 30


@pytest.mark.parametrize(
    ("saved", "action"),
    [(gzip.compress(b"id,actual\n1,1\n")[:-9], "file_restless"), (b"order,actual\n1,1\n", "file_refused")],
    ids=["gzip", "no id"],
)
def test_a_file_that_never_rests_and_cannot_be_read_is_reported(folder, caplog, saved, action):
    for _ in range(35):
        folder.keep_writing("a", saved)
        folder.read(after=1)
    assert [record.action for record in caplog.records] == [action]


def test_a_large_file_comes_in_batches_and_resumes_after_a_restart(folder, small_blocks):
    folder.restart(batch_rows=10)
    folder.save("a.csv", "id,actual\n" + "".join(f"{n},c{n}\n" for n in range(50)))
    folder.ahead = 40
    first = folder.batch()
    assert first.lag and first.watermark is None
    folder.restart()
    labels = [label for piece in first.pieces for label in column(piece.label)] + folder.labels()
    assert labels == [f"c{n}" for n in range(50)]


def test_nothing_more_is_taken_from_a_file_that_changes_while_it_is_read(folder, small_blocks):
    folder.restart(batch_rows=1)
    folder.save("a.csv", "id,actual\n" + "1,cat\n" * 50)
    folder.ahead = 40
    folder.batch()
    folder.save("a.csv", "id,actual\n1,dog\n")
    assert folder.labels() + folder.labels() == ["dog"]


def test_a_bad_file_is_reported_once_stops_nothing_and_is_read_when_fixed(folder, caplog):
    folder.save("a.csv", "order,actual\n1,cat\n")
    folder.save("b.csv", "id,actual\n2,dog\n")
    bad, good = folder.read()
    assert (rejects_of([bad]), column(good.label)) == ([(0, "bad_file")], ["dog"])
    assert "its columns are order, actual" in bad.rejects[0].detail
    assert folder.last.watermark is not None
    assert folder.read() == []
    assert [record.action for record in caplog.records] == ["file_refused"]
    folder.save("a.csv", "id,actual\n1,cat\n")
    assert folder.labels() == ["cat"]


def test_rows_need_ids(folder):
    folder.save("a.csv", "prediction,actual\n1,1\n")
    folder.save("b.jsonl", '{"prediction": 1, "actual": 1}\n')
    assert tally_of(folder.read()).rejected == {"bad_file": 1, "no_id": 1}


def test_lock_and_temporary_files_are_ignored(folder):
    for name in ("~$a.xlsx", ".~lock.a.csv#", "a.csv.part", "a.csv~", "a.csv.crdownload", "A.TMP"):
        folder.save(name, "id,actual\n1,1\n")
    (folder.path / "inner").mkdir()
    assert folder.read() == []


def test_each_source_reads_a_shared_file(folder):
    folder.save("a.csv", "id,left,right\n1,cat,dog\n")
    folder.restart(*({"file": str(folder.path), "fields": {"actual": side}} for side in ("left", "right")))
    assert folder.labels() == ["cat", "dog"]


def test_a_deleted_files_position_goes_but_outlasts_a_short_absence(folder):
    folder.save("a.csv", "id,actual\n1,1\n")
    folder.read()
    (folder.path / "a.csv").unlink()
    folder.read()
    assert len(folder.positions) == 1
    folder.read(after=HOUR)
    assert folder.positions == {}


def test_the_daemon_needs_no_broker_and_a_later_export_corrects_its_counts(
    folder, tmp_path_factory, monkeypatch
):
    monkeypatch.setattr(watch, "QUIET", 0)
    url = f"sqlite:///{tmp_path_factory.mktemp('store')}/db"
    config = Config(database=url, sources=[{"file": str(folder.path / "*.csv")}])

    def matrix():
        Worker(config).run(until_caught_up=True)
        with closing(Database.existing(url)) as database, database.read() as db:
            return status(db, config, time.time())["models"][0]["total"]["matrix"]

    folder.save("scored.csv", "id,prediction\na,1\nb,1\nc,0\n", at=time.time() - 300)
    folder.save("monday.csv", "id,actual\na,1\nb,0\nc,\n", at=time.time() - 200)
    assert matrix() == [[0, 1], [0, 1]]
    folder.save("tuesday.csv", "id,actual\nb,1\nc,0\n", at=time.time() - 100)
    assert matrix() == [[1, 0], [0, 2]]
    folder.save("monday.csv", "id,actual\na,1\nb,0\nc,\n", at=time.time())
    assert matrix() == [[1, 0], [0, 2]]
