"""What is known of the functions that cannot be rewritten. Any that is not listed is refused."""

from __future__ import annotations

import enum
import types
from numbers import Number
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from hwdsl.lang.definition import Definition
from hwdsl.lang.directions import Directed
from hwdsl.lang.functions import BitPattern
from hwdsl.lang.value import TypeMeta

from .heap import is_built_in
from .origin import library_of


class Use(enum.Enum):
    READS = "reads its arguments, and nothing else"
    READS_FIRST = "the same, but its first is an object that hides what it holds"
    CHANGES_FIRST = "also changes its first argument"
    MAKES = "makes a new object of its arguments, and looks inside none"
    TELLS = "tells what its arguments are, or gives back a part of one, and runs none"
    FILLS_FIRST = "puts the others in its first argument"
    NUMPY = "is NumPy's, which is handed read-only views of the arrays that it must not change"
    DEBUGS = "is for the person at the debugger"


_PURE_MODULES = """
    base64 binascii cmath colorsys decimal enum fractions hwtypes json math numbers re statistics
    string struct textwrap typing unicodedata zlib generated
""".split()
_PURE_CLASSES = """
    NoneType bool bytes complex float frozenset int range slice str tuple dict_keys dict_items
""".split()
_PURE_FUNCTIONS = """
    builtins.ascii builtins.bin builtins.chr builtins.hex builtins.oct builtins.ord builtins.pow
    builtins.repr builtins.round builtins.hash
    collections.namedtuple operator.length_hint
    hashlib.new array.array builtins.bytearray builtins.set io.StringIO io.BytesIO
    builtins.BaseException.__str__ builtins.BaseException.__repr__ builtins.KeyError.__str__
    builtins.object.__format__ builtins.object.__str__
""".split()
_CHANGE_FIRST = """
    heapq.heapify heapq.heappop heapq.heappush heapq.heappushpop heapq.heapreplace
    bisect.insort_left bisect.insort_right
""".split()
# For each class that can change: a class that cannot, whose methods it has too, and others as safe.
_MUTABLE_CLASSES: dict[str, tuple[type, tuple[str, ...]]] = {
    "builtins.list": (tuple, ()),
    "builtins.dict": (types.MappingProxyType, ()),
    "builtins.set": (frozenset, ()),
    "builtins.bytearray": (bytes, ("copy",)),
    "collections.deque": (tuple, ()),
    "collections.OrderedDict": (types.MappingProxyType, ()),
    "collections.defaultdict": (types.MappingProxyType, ()),
    "array.array": (tuple, ("tobytes", "tolist")),
}
# These hide what they hold, so only one that the call itself has made can be used.
_OPAQUE_CLASSES = ("io.StringIO", "io.BytesIO", "random.Random", "hashlib.HASH", "re.Scanner")
_OPAQUE_READERS = ("getvalue", "digest", "hexdigest")
_MAKERS = """
    builtins.classmethod builtins.property builtins.staticmethod builtins.property.getter
    builtins.property.setter builtins.property.deleter types.SimpleNamespace functools.partial
    functools._lru_cache_wrapper dataclasses.field builtins.object
""".split()
_TELLERS = """
    builtins.callable builtins.issubclass builtins.slice builtins.super builtins.method
    builtins.mappingproxy builtins.dict.keys builtins.dict.values builtins.dict.items
    collections.OrderedDict.keys collections.OrderedDict.values collections.OrderedDict.items
    builtins.object.__eq__ builtins.object.__lt__ builtins.object.__le__ builtins.object.__gt__
    builtins.object.__ge__ builtins.object.__hash__ builtins.object.__repr__ builtins.method.__eq__
    builtins.method.__ne__ builtins.builtin_function_or_method.__eq__ builtins.type.__or__
    builtins.type.__ror__ builtins.type.__repr__ types.UnionType.__or__ types.GenericAlias
    functools._lru_cache_wrapper.__get__ collections._tuplegetter.__get__ operator.attrgetter
    operator.itemgetter operator.methodcaller typing.cast typing.get_args typing.get_origin
""".split()
_FILL_FIRST = """
    abc.abstractmethod builtins.BaseException.with_traceback
    types.SimpleNamespace.__init__ builtins.property.__init__
""".split()
_CONSUMERS = """
    builtins.str.join builtins.bytes.join builtins.bytes builtins.bytearray builtins.set
    builtins.frozenset builtins.set.update builtins.set.union builtins.frozenset.union math.fsum
    builtins.bytearray.extend array.array builtins.int.from_bytes
""".split()
_DEBUG = ("builtins.breakpoint", "pdb.set_trace", "pdb.Pdb.set_trace", "bdb.Bdb.set_trace")
_IMPURE_WORDS = """
    random load save fromfile genfromtxt memmap tofile dump seterr set_ setbufsize datetime64
    frombuffer fromregex resize setflags testing ctypeslib getcontext setcontext localcontext seed
""".split()

_USES = {
    **dict.fromkeys(_PURE_FUNCTIONS, Use.READS),
    **dict.fromkeys(_CHANGE_FIRST, Use.CHANGES_FIRST),
    **dict.fromkeys(_MAKERS, Use.MAKES),
    **dict.fromkeys(_TELLERS, Use.TELLS),
    **dict.fromkeys(_FILL_FIRST, Use.FILLS_FIRST),
    **dict.fromkeys(_DEBUG, Use.DEBUGS),
}


def name_of(function: Any) -> str:
    """Its library and its name, as in "math.gcd". C modules lose their leading underscore."""
    if type(function) is FunctionType:
        library = library_of(function) or function.__module__
        if library == "numpy":
            library = function.__module__
        return f"{library}.{function.__code__.co_qualname}"
    owner = getattr(function, "__objclass__", getattr(function, "__self__", None))
    if isinstance(owner, type):
        return f"{name_of(owner)}.{function.__name__}"
    library = getattr(function, "__module__", None) or type(function).__module__
    return f"{library.lstrip('_')}.{getattr(function, '__name__', type(function).__name__)}"


def use_of(function: object) -> Use | None:
    name = name_of(function)
    (library, *_), (owner, _, last) = name.split("."), name.rpartition(".")
    if name in _USES:
        return _USES[name]
    if any(part.startswith(tuple(_IMPURE_WORDS)) for part in name.split(".")[1:]):
        return Use.READS if name == "json.dumps" or name == "json.loads" else _of_random(name)
    kind = getattr(function, "__objclass__", getattr(function, "__self__", function))
    if last in ("__new__", "__class_getitem__") and library != "numpy" and _is_plain(kind):
        return Use.MAKES
    if isinstance(kind, type) and issubclass(kind, BaseException) and last not in ("__str__",):
        return Use.FILLS_FIRST if last == "__init__" else Use.MAKES if kind is function else None
    if library == "numpy":
        return Use.NUMPY
    if library in _PURE_MODULES:
        return (
            Use.CHANGES_FIRST
            if last == "pack_into" and owner == "struct"
            else (None if last == "pack_into" else Use.READS)
        )
    if library == "builtins" and name.split(".")[1] in _PURE_CLASSES:
        return Use.READS
    if library == "hashlib" and last.startswith("openssl_"):
        return Use.READS
    if owner in _MUTABLE_CLASSES:
        like, others = _MUTABLE_CLASSES[owner]
        reads = last in others or (hasattr(like, last) and last not in ("__init__", "__ior__"))
        return (
            Use.READS if reads or isinstance(function, BuiltinFunctionType) else Use.CHANGES_FIRST
        )
    if owner in _OPAQUE_CLASSES:
        return Use.READS_FIRST if last in _OPAQUE_READERS else Use.CHANGES_FIRST
    return None


def takes_whole_iterables(function: object) -> bool:
    """Whether it uses up each iterable that it is given, at once, and asks nothing else of it."""
    name = name_of(function)
    return name in _CONSUMERS or name.startswith("statistics.")


def _of_random(name: str) -> Use | None:
    return Use.CHANGES_FIRST if name == "random.Random.random" else None


def _is_plain(kind: object) -> bool:
    """Whether a class's `__new__` makes an empty object, or one that only holds its arguments."""
    names = "object list dict set deque OrderedDict defaultdict SimpleNamespace Random property"
    return isinstance(kind, type) and (
        issubclass(kind, BaseException) or kind.__name__ in names.split()
    )


def is_immutable(value: object) -> bool:
    """Whether it is a constant that library code may look at. Containers are judged by parts."""
    kind = type(value)
    if isinstance(value, type):
        is_builtin = is_built_in(value) and use_of(value) is not None
        is_builtin |= value.__module__ in ("fractions", "decimal", "numpy")
        return (
            is_builtin
            or value in (list, dict, object)
            or isinstance(value, TypeMeta | enum.EnumType)
        )
    if isinstance(value, ModuleType):
        return False
    if isinstance(value, str | bytes | BitPattern | Directed | Definition | types.UnionType):
        return True
    library = kind.__module__.partition(".")[0].lstrip("_")
    if library == "numpy":
        is_array = any(each.__name__ == "ndarray" for each in kind.__mro__)
        return (hasattr(kind, "itemsize") and not is_array) or "info" in kind.__name__
    if isinstance(value, Number) and (isinstance(value, int | float) or library in _PURE_MODULES):
        return True
    return value is NotImplemented or library in ("re", "struct", "typing", "hwtypes")
