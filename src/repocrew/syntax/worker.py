"""The parser's process. It answers each line of JSON on its input with one on its output.

Grammars are C code and pull requests come from strangers, so a file may crash the parser or keep
it busy. Here that ends only this process. It imports little, in order to start quickly.
"""

import json
import resource
import signal
import sys
from functools import cache
from importlib import import_module
from typing import Any

from tree_sitter import Language, Node, Parser

CPU_SECONDS_PER_FILE = 2
MAX_MEMORY_BYTES = 1 << 30
MAX_NAME_LENGTH = 200

# The grammars agree on what these node types mean, so one table serves them all.
_NODE_TYPES = {
    "function": (
        "function_definition function_declaration function_item function_expression func_literal"
        " generator_function generator_function_declaration arrow_function anonymous_function"
        " method method_definition method_declaration singleton_method do_block"
        " constructor_declaration destructor_declaration operator_declaration property_declaration"
        " local_function_statement macro_definition preproc_function_def"
    ),
    "type": (
        "class class_definition class_declaration abstract_class_declaration class_specifier"
        " interface_declaration trait_declaration trait_item record_declaration module"
        " struct_declaration struct_item struct_specifier union_item union_specifier"
        " enum_declaration enum_item enum_specifier"
        " type_alias type_alias_declaration type_definition type_item type_spec"
    ),
    "value": (
        "assignment variable_declarator init_declarator const_spec var_spec const_item"
        " static_item preproc_def"
    ),
}
_KINDS = {node_type: kind for kind, row in _NODE_TYPES.items() for node_type in row.split()}
# A function without a name of its own takes that of the variable or key that holds it.
_HOLDERS = {
    "variable_declarator": "name",
    "pair": "key",
    "assignment_expression": "left",
    "field_definition": "property",
    "public_field_definition": "name",
}
# A definition inside one of these starts where the wrapper does.
_WRAPPERS = {"decorated_definition", "template_declaration", *_HOLDERS}
# The fields that lead from a definition towards its name, such as C's nested declarators.
_NAME_FIELDS = ("name", "declarator", "property")


@cache
def _parser(module: str, function: str) -> Parser:
    return Parser(Language(getattr(import_module(module), function)()))


def outline(grammar: list[str], source: str, name: str) -> dict[str, Any]:
    root = _tree(grammar, source)
    wanted = name.encode()
    definitions, uses = [], []
    pending: list[tuple[Node, Node, bool]] = [(root, root, False)]
    while pending:
        node, parent, in_function = pending.pop()
        kind = _KINDS.get(node.type)
        if kind and not (kind == "value" and in_function):
            definitions += _definition(node, parent, kind)
        elif wanted and _is_name(node) and node.text == wanted:
            uses.append(node.start_point[0] + 1)
        in_function = in_function or kind == "function"
        pending += [(child, node, in_function) for child in reversed(node.named_children)]
    return {"definitions": definitions, "uses": uses}


def rejecting_parsers(grammar: list[str], strict_parser: list[str], source: str) -> list[str]:
    """The parsers that reject a file. Each is given as a module and one of its functions."""
    rejected = ["grammar"] if grammar and _tree(grammar, source).has_error else []
    if strict_parser:
        module, function = strict_parser
        try:
            parsed = getattr(import_module(module), function)(source.removeprefix("\ufeff"))
            if module == "yaml":
                list(parsed)
        except Exception:  # noqa: BLE001 - Each of them has errors of its own.
            rejected.append(module)
    return rejected


def _tree(grammar: list[str], source: str) -> Node:
    return _parser(*grammar).parse(source.encode(errors="replace")).root_node


def _definition(node: Node, parent: Node, kind: str) -> list[list[Any]]:
    """The fields of a `Definition`, or nothing if the node defines nothing after all."""
    if node.type.endswith("_specifier") and not node.child_by_field_name("body"):
        return []
    if (value := node.child_by_field_name("value")) and _KINDS.get(value.type) == "function":
        return []
    name = _name(node.child_by_field_name("left") or node)
    if name is None and kind == "function" and parent.type in _HOLDERS:
        name = _name(parent.child_by_field_name(_HOLDERS[parent.type]))
    if name is None and kind != "function":
        return []
    start = (parent if parent.type in _WRAPPERS else node).start_point[0] + 1
    row, column = node.end_point
    text = (name.text or b"")[:MAX_NAME_LENGTH].decode(errors="replace") if name else ""
    # A node that includes its line break ends in column 0 of the next line.
    return [[text, kind, start, row + bool(column), name.start_point[0] + 1 if name else start]]


def _name(node: Node | None) -> Node | None:
    while node and not _is_name(node):
        inner = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
        if inner is None and node.type in ("reference_declarator", "parenthesized_declarator"):
            inner = next(iter(node.named_children), None)
        node = inner
    return node


def _is_name(node: Node) -> bool:
    is_word = node.type.endswith("identifier") or node.type in ("name", "constant")
    return is_word and not node.named_child_count


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    for line in sys.stdin:
        # Nothing handles this timer's signal, so it ends the process even inside C code.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_FILE)
        question, *arguments = json.loads(line)
        answer = outline(*arguments) if question == "outline" else rejecting_parsers(*arguments)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
