"""One directory on each kind of storage, written and inspected without mrlab's own path handling."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import fsspec
import pytest

from mrlab import Cluster
from mrlab.storage.dfs import FileSystem

BUCKET_NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    for protocol in ("s3", "s3a"):
        monkeypatch.setitem(
            fsspec.config.conf, protocol, {"endpoint_url": s3_endpoint, "key": "test", "secret": "test"}
        )
    return fsspec.filesystem("s3", use_listings_cache=False)


@dataclass
class Storage:
    kind: str
    root: str  # the URL of the directory
    cluster: Cluster
    directory: Path
    s3: object = None

    def get_url(self, name):
        return f"{self.root}/{name}"

    def write_files(self, files):
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            if self.kind == "dfs":
                self.cluster.dfs.put(self.get_url(name), data)
            elif self.kind == "s3":
                self.s3.pipe_file(self.get_url(name), data)
            else:
                (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
                (self.directory / name).write_bytes(data)

    def read_files(self):
        """Return the text of every file, by its path relative to the root."""
        if self.kind == "s3":
            prefix = self.root.removeprefix("s3://") + "/"
            return {
                key.removeprefix(prefix): self.s3.cat_file(key).decode() for key in self.s3.find(self.root)
            }
        if self.kind == "dfs":
            dfs = self.cluster.dfs
            return {path.removeprefix("root/"): dfs.read_text(path) for path in dfs.volume.namespace.files}
        paths = (path for path in self.directory.rglob("*") if path.is_file())
        return {path.relative_to(self.directory).as_posix(): path.read_text() for path in paths}


@pytest.fixture(params=["path", "file://", "file:", "dfs", "s3"])
def storage(request, tmp_path):
    kind, directory = request.param, tmp_path / "root"
    directory.mkdir()
    cluster = Cluster(executor="inline", dfs=FileSystem())
    if kind == "s3":
        s3, bucket = request.getfixturevalue("s3"), f"bucket-{next(BUCKET_NUMBERS)}"
        s3.mkdir(bucket)
        return Storage(kind, f"s3://{bucket}/root", cluster, directory, s3)
    root = {"dfs": "dfs://root", "path": str(directory)}.get(kind, f"{kind}{directory.as_posix()}")
    return Storage(kind, root, cluster, directory)
