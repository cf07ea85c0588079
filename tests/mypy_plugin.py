"""A mypy plugin that rejects an undeclared key in `typed_dict.get("key")`.

mypy itself checks only `typed_dict["key"]`, so a misspelled optional field would read as absent.
"""

from mypy.nodes import StrExpr
from mypy.plugin import Plugin
from mypy.plugins.default import DefaultPlugin
from mypy.types import TypedDictType, get_proper_type


class TypedDictKeyPlugin(Plugin):
    def get_method_hook(self, fullname):
        if not fullname.endswith(".get"):
            return None
        default_hook = DefaultPlugin(self.options).get_method_hook(fullname)

        def check_key(context):
            receiver, keys = get_proper_type(context.type), context.args[0] if context.args else []
            for key in keys if isinstance(receiver, TypedDictType) else []:
                if isinstance(key, StrExpr) and key.value not in receiver.items:
                    context.api.msg.typeddict_key_not_found(receiver, key.value, context.context)
            return default_hook(context) if default_hook else context.default_return_type

        return check_key


def plugin(version):
    return TypedDictKeyPlugin
