"""The distributed filesystem's namespace, behind the interface that input and output checks share."""

from mrlab.errors import InputError
from mrlab.storage.dfs.namespace import Namespace
from mrlab.storage.volumes import Kind, Volume


class DfsVolume(Volume):
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace

    def get_kind(self, path: str) -> Kind | None:
        if path in self.namespace.files:
            return "file"
        return "directory" if self.namespace.has_path(path) else None

    def list_directory(self, path: str) -> dict[str, Kind]:
        prefix = f"{path}/" if path else ""
        children = (
            f.removeprefix(prefix).partition("/") for f in self.namespace.files if f.startswith(prefix)
        )
        return {name: "directory" if separator else "file" for name, separator, _ in children}

    def format_url(self, path: str) -> str:
        return f"dfs://{path}"

    def make_missing_input_error(self, pattern: str) -> InputError:
        return self.namespace.make_not_found_error(pattern)
