"""Cells that use one recent Python feature each. Each defines `transform(number)`."""

CELLS = {
    "type alias": """
        type Pair = tuple[str, int]
        type Tree[T] = T | list[Tree[T]]
        type Broken = list[Undefined]
        def transform(number):
            pair: Pair = ("n", number)
            return pair, repr(Pair.__value__), repr(Tree[int]), Broken.__name__
    """,
    "sentinel": """
        MISSING = sentinel("MISSING", repr="<missing>")
        def get_value(value=MISSING):
            return value
        def transform(number):
            return get_value() is MISSING, {1: "one"}.get(number, MISSING) is MISSING, repr(MISSING)
    """,
    "cached function": """
        import functools
        @functools.cache
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
        class Scale:
            @staticmethod
            @functools.lru_cache(maxsize=2)
            def double(n):
                return 2 * n
            @functools.cached_property
            def factor(self):
                return 3
        def transform(number):
            return fibonacci(60 + number), Scale.double(number), Scale().factor, fibonacci.cache_parameters()
    """,
    "single dispatch": """
        import functools
        @functools.singledispatch
        def describe(value):
            return "other"
        @describe.register
        def _(value: int):
            return "integer"
        describe(0)
        def transform(number):
            return describe(number), describe("text")
    """,
    "forward reference": """
        from dataclasses import dataclass, fields
        @dataclass
        class Node:
            value: int
            next: Node | None = None
        def transform(number):
            return repr(Node(number, Node(0))), fields(Node)[0].type("7")
    """,
    "annotation for type checkers": """
        from dataclasses import dataclass
        from typing import TYPE_CHECKING, NamedTuple
        if TYPE_CHECKING:
            from collections.abc import Sequence
        @dataclass(frozen=True, slots=True)
        class Basket:
            items: Sequence[int]
        class Row(NamedTuple):
            items: Sequence[int]
        def first[S: Sequence](items: S) -> Sequence:
            return items[0]
        def transform(number: Sequence) -> Sequence[int]:
            return first(Basket([number]).items), Row([number]).items
    """,
    "annotations read at run time": """
        from typing import NamedTuple, TypedDict, get_type_hints
        class Reading:
            station: str
            value: float
        class Row(NamedTuple):
            count: int
        class Options(TypedDict, total=False):
            limit: int
        def transform(number):
            parsed = [kind(number) for kind in Reading.__annotations__.values()]
            return parsed, get_type_hints(Row)["count"]("4"), Options(limit=1), list(Options.__annotations__)
    """,
    "lazy import": """
        lazy import json
        lazy from statistics import median
        lazy import xml.dom.minidom
        lazy import xml.sax.saxutils
        lazy import module_that_is_not_installed
        def transform(number):
            if number < 0:
                return module_that_is_not_installed.value
            tag = xml.dom.minidom.parseString("<a/>").firstChild.tagName
            return json.dumps([number]), median([1, number, 9]), tag, xml.sax.saxutils.escape("<")
    """,
    "generics": """
        from collections.abc import Callable
        from dataclasses import dataclass
        from typing import NewType, Protocol, runtime_checkable
        UserId = NewType("UserId", int)
        @runtime_checkable
        class HasValue(Protocol):
            def get_value(self): ...
        @dataclass
        class Box[T, *Ts]:
            value: T
            def get_value(self) -> T:
                return self.value
        def wrap[**P, R](function: Callable[P, R]) -> Callable[P, R]:
            def call(*args: P.args, **kwargs: P.kwargs) -> R:
                return function(*args, **kwargs)
            return call
        @wrap
        def make_box(number):
            return Box[int](UserId(number))
        def transform(number):
            return make_box(number).value, isinstance(make_box(number), HasValue)
    """,
    "syntax": """
        from dataclasses import dataclass
        import copy
        LIMITS = frozendict(low=1)
        TEMPLATE = t"{LIMITS['low']:>3} units"
        @dataclass(frozen=True)
        class Point:
            x: int
        def transform(number):
            try:
                raise ExceptionGroup("both", [KeyError(), ValueError()])
            except* KeyError, ValueError:
                flat = [*range(n) for n in (1, number)]
            match copy.replace(Point(0), x=number):
                case Point(x):
                    return x, flat, LIMITS, TEMPLATE.values, t"{number}!".strings
    """,
    "enums": """
        from enum import Enum, Flag, StrEnum, auto
        class Color(StrEnum):
            RED = auto()
        class Access(Flag):
            READ = auto()
            WRITE = auto()
        class Planet(Enum):
            EARTH = (6, 1)
            HOME = (6, 1)
            def __init__(self, mass, moons):
                self.mass, self.moons = mass, moons
        def transform(number):
            return str(Color("red")), (Access.READ | Access.WRITE).name, Planet.HOME.moons, Planet.HOME.name
    """,
    "class in a function": """
        DEFAULT_RATE = 5
        def transform(number):
            class Loan:
                rate = DEFAULT_RATE
            return Loan.rate * number
    """,
    "class keywords and slots": """
        class Base:
            __slots__ = ()
            def __init_subclass__(cls, *, label):
                cls.label = label
        class Child(Base, label="child"):
            __slots__ = ("__value",)
            def __init__(self, value):
                self.__value = value
            def get_value(self):
                return self.__value
        def transform(number):
            return Child.label, Child(number).get_value()
    """,
}
