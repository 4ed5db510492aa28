import sqlite3
from contextlib import closing

import numpy as np
import pytest

from viaspace import UserError
from viaspace.driver import Diverged, Driver, Execution, Journal, Mended, Task


def walk(path, seed=0):
    """Six blocks, each asked for because of the answers to the one before. Also counts the rows evaluated."""
    rng, calls = np.random.default_rng(seed), []
    task = Task(lambda rows: calls.append(len(rows)) or 1 + (rows**2).sum(axis=1), vectorized=True)
    with Driver(task, Execution(1, inline=True), journal=path, strict=True) as driver:
        answers = [np.zeros(1)]
        for _ in range(6):
            answers.append(driver.map(rng.random((1000, 3)) + np.sin(answers[-1].sum())).values[:, 0])
    return np.concatenate(answers).tolist(), sum(calls)


def damage(path, number, column, replacement, *, as_format_1=False):
    with closing(sqlite3.connect(path)) as database, database:
        (stored,) = database.execute(f"SELECT {column} FROM blocks WHERE number = ?", (number,)).fetchone()
        damaged = stored[:8] + replacement + stored[8 + len(replacement) :]
        database.execute(f"UPDATE blocks SET {column} = ? WHERE number = ?", (damaged, number))
        for table in ("blocks", "set_aside") if as_format_1 else ():
            database.execute(f"ALTER TABLE {table} DROP COLUMN checksum")


@pytest.mark.parametrize("column", ["answers", "rows", "status", "digest"])
@pytest.mark.parametrize("number", [2, 6])
def test_a_damaged_block_is_named_and_evaluated_again(tmp_path, caplog, column, number):
    whole, _ = walk(tmp_path / "j")
    damage(tmp_path / "j", number, column, b"\x01")
    assert walk(tmp_path / "j") == (whole, 1000)
    assert f"Block {number} of the journal" in caplog.text
    assert walk(tmp_path / "j") == (whole, 0)


def test_zeros_anywhere_past_the_schema_change_no_answer(tmp_path):
    whole, _ = walk(tmp_path / "j")
    content, page = (tmp_path / "j").read_bytes(), 16384
    for start in range(page, len(content), page // 2):
        (tmp_path / "k").write_bytes(content[:start] + bytes(800) + content[start + 800 :])
        assert walk(tmp_path / "k")[0] == whole


@pytest.mark.parametrize("number", [2, 6])
def test_zeros_are_found_without_a_checksum(tmp_path, caplog, number):
    whole, _ = walk(tmp_path / "j")
    damage(tmp_path / "j", number, "answers", bytes(800), as_format_1=True)
    assert walk(tmp_path / "j") == (whole, 1005)
    assert "damaged" in caplog.text


def test_other_damage_without_a_checksum_is_found_when_replay_diverges(tmp_path, caplog):
    whole, _ = walk(tmp_path / "j")
    damage(tmp_path / "j", 2, "answers", np.full(1, 77.0).tobytes(), as_format_1=True)
    with pytest.raises(Mended):
        walk(tmp_path / "j")
    assert "damaged" in caplog.text
    assert walk(tmp_path / "j") == (whole, 0)


def test_damage_past_a_divergence_is_not_handed_on(tmp_path):
    whole, _ = walk(tmp_path / "j")
    damage(tmp_path / "j", 5, "answers", bytes(800), as_format_1=True)
    with pytest.raises(Mended):
        walk(tmp_path / "j", seed=1)
    with Journal(tmp_path / "j") as journal:
        assert [value for _, each in journal.blocks(6) for value in each.values[:, 0]] == whole[1:]


def test_a_whole_journal_without_checksums_is_not_called_damaged(tmp_path, caplog):
    whole, _ = walk(tmp_path / "j")
    damage(tmp_path / "j", 1, "answers", b"", as_format_1=True)
    assert walk(tmp_path / "j") == (whole, 0)
    with pytest.raises(Diverged) as raised:
        walk(tmp_path / "j", seed=1)
    assert raised.type is Diverged
    assert not caplog.text


def test_a_file_that_is_no_journal_is_explained(tmp_path):
    (tmp_path / "j").write_bytes(b"not a database" * 100)
    with pytest.raises(UserError, match="damaged"):
        Journal(tmp_path / "j")
