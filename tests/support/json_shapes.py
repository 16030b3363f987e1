"""The keys of a command's JSON, which later releases must keep."""

_TYPES = {bool: "flag", int: "number", float: "number", str: "text", list: "list", dict: "object"}


def shape(value, path=""):
    """Every key's path with its type, such as `.neurons[].layer number`. A null has the path alone."""
    found = {path}
    if value is not None:
        found.add(f"{path} {_TYPES[type(value)]}")
    if isinstance(value, dict):
        for key, inner in value.items():
            found |= shape(inner, f"{path}.{key}")
    if isinstance(value, list):
        for inner in value:
            found |= shape(inner, f"{path}[]")
    return found
