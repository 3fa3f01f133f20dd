"""A well-formed value of any message type, with every field filled."""

import re

from msgspec import inspect

_TEXTS = ("0123abcd", "1", "10.0.0.1:1", "https://a", "turn:a", "text/plain", "")


def example_of(shape):
    return _example(inspect.type_info(shape))


def _example(info):
    match info:
        case inspect.Metadata():
            return _example(info.type)
        case inspect.StructType() | inspect.NamedTupleType():
            return info.cls(**{field.name: _example(field.type) for field in info.fields})
        case inspect.UnionType():
            return _example(info.types[0])
        case inspect.VarTupleType() | inspect.ListType():
            return (_example(info.item_type),) * (info.min_length or 1)
        case inspect.TupleType():
            return tuple(map(_example, info.item_types))
        case inspect.DictType():
            return {_example(info.key_type): _example(info.value_type)}
        case inspect.EnumType():
            return next(iter(info.cls))
        case inspect.LiteralType():
            return info.values[0]
        case inspect.StrType():
            text = next(text for text in _TEXTS if re.search(info.pattern or "", text))
            return text.ljust(info.min_length or 0, "0")[: info.max_length]
        case inspect.BytesType():
            return bytes(info.min_length or 3)
        case inspect.IntType() | inspect.FloatType():
            return max(1, info.ge or 0)
        case inspect.NoneType():
            return None
        case _:
            return True
