"""Cuts a failing program down to one that a person can read."""

import ast


def shrink(source, still_fails):
    """Drops statements, and unwraps blocks, for as long as `still_fails(source)`."""
    tree = ast.parse(source)
    while _one_round(tree, still_fails):
        pass
    return ast.unparse(tree) + "\n"


def _one_round(tree, still_fails):
    shrunk = False
    for node in list(ast.walk(tree)):
        for field in ("body", "orelse", "cases"):
            block = getattr(node, field, None)
            index = 0
            while isinstance(block, list) and index < len(block):
                if _try_without(tree, block, index, still_fails):
                    shrunk = True
                else:
                    index += 1
    return shrunk


def _try_without(tree, block, index, still_fails):
    statement, before = block[index], ast.unparse(tree)
    inner = [] if isinstance(statement, ast.FunctionDef | ast.match_case) else ["body", "orelse"]
    for replacement in ([], *filter(None, (getattr(statement, each, None) for each in inner))):
        block[index : index + 1] = replacement
        source = ast.unparse(tree) + "\n"
        if source != before + "\n" and _is_python(source) and still_fails(source):
            return True
        block[index : index + len(replacement)] = [statement]
    return False


def _is_python(source):
    try:
        compile(source, "", "exec")
    except SyntaxError:
        return False
    return True
