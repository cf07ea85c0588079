"""PySpark's `SparkFiles`: the local paths of the files that `sc.addFile` distributed."""

import os

from mrlab.dataflow.call_site import make_driver_error
from mrlab.dataflow.context import Context
from mrlab.dataflow.operator_context import active_context
from mrlab.errors import UsageError


class SparkFiles:
    """Resolves the local paths of added files, in the driver or in a task."""

    @classmethod
    def get(cls, filename: str) -> str:
        """Return the absolute path of the added file `filename`."""
        return os.path.abspath(os.path.join(cls.getRootDirectory(), filename))

    @classmethod
    def getRootDirectory(cls) -> str:
        """Return the directory of the added files. In the driver, they are those of the newest context.

        Raises `UsageError` in a task if no file was added, and in the driver if there is no active context.
        """
        if operator_context := active_context.get(None):
            if operator_context.environment.files is None:
                raise UsageError("SparkFiles has no files.", hint="Call sc.addFile(path) before the action.")
            return operator_context.environment.files.localize_files(operator_context.context.local_disk)
        if Context._latest is None:
            raise make_driver_error(
                UsageError, "SparkFiles needs an active context.", "Create a SparkContext first."
            )
        return Context._latest._session.file_registry.get_root_directory()
