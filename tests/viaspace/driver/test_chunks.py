import pytest

from viaspace.driver import Evaluations, Status, Task
from viaspace.driver.chunks import Chunker
from viaspace.driver.evaluations import Answer


def sizes(rows, workers, each, call):
    """The chunks of the third such batch, for a task that takes these seconds."""
    chunker = Chunker(Task(len, vectorized=True), 60)
    for _ in range(3):
        counts = []
        for chunk in chunker.chunks(rows, workers, 1e-4):
            counts.append(count := chunk.stop - chunk.start)
            chunker.record(Answer(0, Evaluations.filled(count, 1, Status.OK), call + each * count))
    assert sum(counts) == rows
    return counts


@pytest.mark.parametrize("rows", [100, 1000, 10_000])
@pytest.mark.parametrize("call", [0.002, 0.005])
def test_cheap_rows_with_a_dear_call_go_in_one_chunk_for_each_worker(rows, call):
    assert sizes(rows, 2, 1e-5, call) == [rows // 2] * 2


def test_dear_rows_go_in_short_chunks_that_end_together():
    counts = sizes(1000, 4, 0.05, 0)
    assert max(counts) <= 11
    assert counts[-4:] == [1] * 4
