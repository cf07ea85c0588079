"""The shuffle writer and reader, on their own and under each engine."""

import random
from collections import Counter
from operator import add

import pandas as pd
import pytest

from mrlab import Cluster, dataflow, mapreduce, pregel, sql
from mrlab.runtime.shuffle_reader import ShuffleReader
from mrlab.runtime.shuffle_writer import ShuffleWriter
from mrlab.shuffle.partitioned_file import OFFSET_BYTES, Segment
from mrlab.storage.records import MAX_INLINE_BYTES
from mrlab.storage.store import ScratchStore
from mrlab.trace import event_kinds
from tests import jobs

MODES = {"index-in-block": {}, "stored-index": {"store_index": True}, "in-memory": {"in_memory": True}}
PARTITION_COUNT = 6
LINES = [f"w{number % 7} w{number % 5}" for number in range(40)]
WORD_COUNTS = Counter(" ".join(LINES).split())


def write_file(context, frames, mode="index-in-block"):
    inputs = context.task_description.inputs
    writer = ShuffleWriter(context, f"file-{len(inputs)}", **MODES[mode])
    for frame in frames:
        writer.write_frame(*frame)
    inputs.append(writer.finish_file())
    return inputs[-1]


def generate_frames(generator):
    """Frames in random partition order, with sizes on both sides of each inlining threshold."""
    return [
        (
            generator.randrange(PARTITION_COUNT - 1),
            generator.randrange(100),
            {name: generator.randbytes(generator.choice([0, 9, 500, 1100, 20_000])) for name in "ab"},
            generator.choice([None, ("band", number)]),
        )
        for number in range(generator.choice([0, 1, 5, 30]))
    ]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", range(12))
def test_reader_returns_the_frames_written_to_its_partition(context, mode, seed):
    generator = random.Random(seed)
    outputs = [generate_frames(generator) for _ in range(3)]
    files = [write_file(context, frames, mode) for frames in outputs]
    order, fetched_bytes = generator.sample(range(3), 3), 0
    for partition in range(PARTITION_COUNT):
        expected = [frame[1:] for index in order for frame in outputs[index] if frame[0] == partition]
        reader = ShuffleReader(context, partition, order)
        actual = [(frame.record_count, buffers, frame.metadata) for frame, buffers in reader.read_frames()]
        assert actual == expected
        reader.record_fetches(event_kinds.SHUFFLE)
        step = context.steps[-1]
        assert step.records == sum(record_count for record_count, _, _ in expected)
        payload_bytes = sum(len(data) for _, buffers, _ in expected for data in buffers.values())
        assert step.size == payload_bytes + OFFSET_BYTES * len(expected) * (mode == "stored-index")
        assert [index for index, _ in step.metrics.fetches] == order
        fetched_bytes += sum(size for _, size in step.metrics.fetches)

        projection = ShuffleReader(context, partition, order, buffer_names=["b"])
        expected_buffers = [{"b": buffers["b"]} for _, buffers, _ in expected]
        assert [buffers for _, buffers in projection.read_frames()] == expected_buffers
        assert projection.size == sum(len(buffers["b"]) for buffers in expected_buffers)
    assert fetched_bytes == sum(file.size for file in files)
    created_names = [name for file in files for name in file.disk_file_names]
    assert sorted(context.task_description.scratch.list_files()) == created_names


@pytest.mark.parametrize("mode", MODES)
def test_checksum_depends_on_partition_record_count_and_bytes(context, mode):
    frames = [(0, 1, {"a": b"x"}), (1, 1, {"a": b"x"}), (0, 2, {"a": b"x"}), (0, 1, {"a": b"y"})]
    checksums = [write_file(context, [frame], mode).checksum for frame in frames * 2]
    assert checksums[:4] == checksums[4:] and len(set(checksums)) == 4


def test_content_checksum_replaces_the_checksum_of_the_bytes(context):
    first, same_content, other_content = (
        write_file(context, [(0, 1, {"a": data}, None, content_checksum)]).checksum
        for data, content_checksum in [(b"x", 7), (b"y", 7), (b"x", 8)]
    )
    assert first == same_content != other_content


@pytest.mark.parametrize(
    ("mode", "frame_bytes", "frame_count", "expected_open_count"),
    [
        ("index-in-block", MAX_INLINE_BYTES // 8, 8, 0),
        ("index-in-block", MAX_INLINE_BYTES, 8, 1),
        ("in-memory", MAX_INLINE_BYTES, 8, 0),
        ("stored-index", 100, 8, 1),
        ("stored-index", MAX_INLINE_BYTES, 8, 2),
        ("stored-index", 0, 0, 0),
    ],
)
def test_reader_opens_the_file_only_for_a_stored_index_and_for_large_frames(
    context, monkeypatch, mode, frame_bytes, frame_count, expected_open_count
):
    write_file(context, [(0, 1, {"a": bytes(frame_bytes)})] * frame_count, mode)
    opened_names, open_file = [], ScratchStore.open_file
    monkeypatch.setattr(
        ScratchStore, "open_file", lambda store, name: opened_names.append(name) or open_file(store, name)
    )
    assert len(list(ShuffleReader(context, 0, [0]).read_frames())) == frame_count
    assert len(opened_names) == expected_open_count


def run_mapreduce(cluster):
    run = mapreduce.run(LINES, jobs.emit_words, jobs.sum_values, splits=3, cluster=cluster)
    assert dict(run.output) == WORD_COUNTS
    return run


def run_dataflow(cluster):
    context = dataflow.Context(cluster=cluster)
    assert (
        context.parallelize(LINES, 3).flatMap(jobs.emit_words).reduceByKey(add).collectAsMap() == WORD_COUNTS
    )
    return context.last_run


def run_pregel(cluster):
    def compute(vertex, messages):
        if vertex.superstep == 0:
            vertex.send_to_neighbors(1)
        vertex.value = sum(messages)
        vertex.vote_to_halt()

    run = pregel.run([(number, (number + 1) % 9) for number in range(9)], compute, initial=0, cluster=cluster)
    assert dict(run.output) == dict.fromkeys(range(9), 1)
    return run


def run_sql(cluster):
    tables = {"words": pd.DataFrame({"word": list(WORD_COUNTS.elements())})}
    run = sql.run("SELECT word, count(*) FROM words GROUP BY word", tables, "dataflow", cluster=cluster)
    assert dict(run.output) == WORD_COUNTS
    return run


@pytest.mark.parametrize("run_job", [run_mapreduce, run_dataflow, run_pregel, run_sql])
def test_engine_moves_its_data_through_the_shared_writer_and_reader(monkeypatch, run_job):
    written_buffers, read_buffers, reader_sizes = Counter(), Counter(), []
    write_frame, read_frames = ShuffleWriter.write_frame, Segment.read_frames
    record_fetches = ShuffleReader.record_fetches

    def spy_on_write(writer, partition, record_count, buffers, *args, **kwargs):
        written_buffers.update(buffers.values())
        write_frame(writer, partition, record_count, buffers, *args, **kwargs)

    def spy_on_read(segment, frames):
        for frame, buffers in read_frames(segment, frames):
            read_buffers.update(buffers.values())
            yield frame, buffers

    def spy_on_fetches(reader, *args, **kwargs):
        reader_sizes.append(reader.size)
        record_fetches(reader, *args, **kwargs)

    monkeypatch.setattr(ShuffleWriter, "write_frame", spy_on_write)
    monkeypatch.setattr(Segment, "read_frames", spy_on_read)
    monkeypatch.setattr(ShuffleReader, "record_fetches", spy_on_fetches)
    run = run_job(Cluster(executor="inline"))
    assert written_buffers and written_buffers.keys() == read_buffers.keys()
    assert sum(reader_sizes) == sum(event.bytes for event in run.trace.select("shuffle", "receive")) > 0
