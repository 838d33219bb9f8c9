"""The Python agents of `factory.py`, listed and checked without running any of it."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from repocrew.agents.definition import handle_problem
from repocrew.agents.files.building import FileDefaults, build, unreadable_agent
from repocrew.agents.files.header import ProblemCollector, Setting, UnreadableError, decode
from repocrew.agents.files.keys import known_key
from repocrew.agents.files.layout import FACTORY, FACTORY_NAME, MAX_DEPTH, MAX_NODES
from repocrew.agents.files.results import AgentFile, Problem
from repocrew.agents.spelling import quoted, slug

MAX_PYTHON_AGENTS = 20
MAX_PYTHON_TOKENS = 2_000_000

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def parse_factory(data: bytes) -> tuple[AgentFile, ...]:
    try:
        module = _parse(decode(data))
    except UnreadableError as error:
        # List the agents by name anyway, so that mentioning one is answered with the error.
        names = _guess_names(data.decode(errors="replace")) or [FACTORY_NAME]
        return tuple(unreadable_agent(FACTORY, name, str(error), error.line) for name in names)
    declared = sorted(_declarations(module), key=lambda pair: pair[0].lineno)
    if not declared:
        return (
            unreadable_agent(
                FACTORY, FACTORY_NAME, "The file defines no function with `@agent(...)`."
            ),
        )
    agents: dict[str, AgentFile] = {}
    errors: list[Problem] = []
    for function, decorator in declared[:MAX_PYTHON_AGENTS]:
        agent = _agent(function, decorator, top_level=function in module.body)
        errors += agent.errors
        if problem := handle_problem(agent.handle):
            errors.append(agent.problem_at("handle", problem))
        if agents.setdefault(agent.handle, agent) is not agent:
            errors.append(agent.problem_at("handle", f"{quoted(agent.handle)} is defined twice."))
    if len(declared) > MAX_PYTHON_AGENTS:
        line = declared[MAX_PYTHON_AGENTS][0].lineno
        errors.append(Problem(FACTORY, line, f"A file may define {MAX_PYTHON_AGENTS} agents."))
    # The file is imported as a whole, so one agent's error stops them all.
    return tuple(replace(agent, errors=tuple(sorted(errors))) for agent in agents.values())


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
            # Only compiling finds some errors, such as a stray `await`. It runs no code.
            compile(module, FACTORY, "exec", dont_inherit=True)
            return module
    except SyntaxError as error:
        raise UnreadableError(error.lineno or 1, f"Syntax error: {error.msg}.") from error
    except (RecursionError, MemoryError) as error:
        raise UnreadableError(1, "The file is nested too deeply to parse.") from error


def _guess_names(text: str) -> list[str]:
    """Guess the agents' names from the `@agent` lines of a file that does not parse."""
    marks = re.findall(r"(?m)^(?:@(?:\w++\.)*+agent\b|(?:async )?def (\w+))", text)
    names = {slug(name): name for before, name in pairwise(marks) if name and not before}
    return list(names.values())[:MAX_PYTHON_AGENTS]


def _statements(module: ast.Module) -> Iterator[ast.AST]:
    """Yield all nested statements. `ast.walk` is slower, as it also visits expressions."""
    pending: list[ast.AST] = [module]
    while pending:
        yield (node := pending.pop())
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(node, block, ())


def _declarations(module: ast.Module) -> Iterator[tuple[_Function, ast.expr]]:
    nodes = list(_statements(module))
    imported = [name for node in nodes if isinstance(node, ast.ImportFrom) for name in node.names]
    names = {"agent", *(alias.asname for alias in imported if alias.name == "agent")}
    for function in (node for node in nodes if isinstance(node, _Function)):
        for decorator in function.decorator_list:
            match decorator.func if isinstance(decorator, ast.Call) else decorator:
                case ast.Name(id=name) if name in names:
                    yield function, decorator
                case ast.Attribute(attr="agent"):
                    yield function, decorator


def _agent(function: _Function, decorator: ast.expr, *, top_level: bool) -> AgentFile:
    if _is_too_large(decorator):
        message = f"The arguments have over {MAX_NODES:,} nodes, or are over {MAX_DEPTH} deep."
        return unreadable_agent(FACTORY, function.name, message, decorator.lineno)
    problems = ProblemCollector(FACTORY)
    if not top_level or not isinstance(function, ast.AsyncFunctionDef):
        problems.error(function.lineno, "An agent is an `async def` at the top level of the file.")
    if len(function.args.posonlyargs + function.args.args) != 1:
        problems.error(function.lineno, "An agent takes one argument, its `Context`.")
    arguments = decorator.keywords if isinstance(decorator, ast.Call) else []
    if isinstance(decorator, ast.Call) and decorator.args:
        problems.error(decorator.lineno, "Give `agent` keyword arguments only.")
    settings = [setting for argument in arguments if (setting := _setting(argument, problems))]

    # An argument that is not a literal has been reported already.
    empty = {setting.key for setting in settings if setting.value in (None, [], {}, "")}
    given = {known_key(argument.arg or "") for argument in arguments if argument.arg not in empty}
    for required in ("on", "trigger", "budget"):
        if required not in given:
            problems.error(decorator.lineno, f"{quoted(function.name)} needs `{required}`.")
    if "description" not in given:
        docstring = (ast.get_docstring(function) or "").encode(errors="replace").decode()
        settings.append(Setting("description", docstring, FACTORY, function.lineno))

    defaults = FileDefaults(
        function.name, "none", True, entry_point=function.name, line=function.lineno
    )
    agent = build(defaults, settings, "", problems)
    budget = next((setting for setting in settings if setting.key == "budget"), None)
    if budget and budget.value and not 0 < agent.definition.max_tokens <= MAX_PYTHON_TOKENS:
        message = f"`budget` needs `max_tokens`, from 1 to {MAX_PYTHON_TOKENS:,}."
        return replace(agent, errors=(*agent.errors, Problem(FACTORY, budget.line, message)))
    return agent


def _setting(argument: ast.keyword, problems: ProblemCollector) -> Setting | None:
    try:
        literal = ast.literal_eval(argument.value)
        value = json.loads(json.dumps(literal, ensure_ascii=False).encode())
    except (ValueError, TypeError, OverflowError):
        value = NotImplemented
    if argument.arg is None or value is NotImplemented:
        name = quoted(argument.arg or "**")
        message = f"{name} must be a literal: text, numbers, booleans, lists and dicts only."
        problems.error(argument.lineno, message)
        return None
    texts = [node for node in ast.walk(argument.value) if isinstance(node, ast.Constant)]
    texts.sort(key=lambda node: (node.lineno, node.col_offset))
    positions = tuple((str(node.value), node.lineno) for node in texts)
    return Setting(argument.arg, value, FACTORY, argument.lineno, positions)


def _is_too_large(decorator: ast.AST) -> bool:
    level, nodes = [decorator], 0
    for _ in range(MAX_DEPTH + 2):
        level = [child for parent in level for child in ast.iter_child_nodes(parent)]
        if (nodes := nodes + len(level)) > MAX_NODES:
            return True
    return bool(level)
