"""Parse a query with sqlglot, and map syntax nodes to their source spans."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.tokenizer_core import Token

from mrlab.sql.errors import QueryError, Span
from mrlab.validation import suggest_name

DIALECT = "duckdb"
type SyntaxNode = Any  # a node of sqlglot's tree
DOCS_HINT = "docs/sql.md lists the SQL that mrlab understands."
KEYWORDS = ("SELECT", "DISTINCT", "FROM", "JOIN", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION")
BEFORE_JOIN = {"INNER", "OUTER", "LEFT", "RIGHT", "FULL", "CROSS", "SEMI", "ANTI", "NATURAL", "ASOF"}
BEFORE_JOIN |= {"POSITIONAL", "DOT", "ALIAS"}  # after the last two, "join" is a name
UNSUPPORTED_FEATURE_NAMES = {  # by sqlglot's node key and argument name
    ("distinct", "on"): "DISTINCT ON",
    ("limitoptions", "percent"): "A LIMIT in percent",
    ("limitoptions", "with_ties"): "WITH TIES",
    ("with", "recursive"): "WITH RECURSIVE",
    ("union", "by_name"): "UNION BY NAME",
    ("select", "locks"): "Locking rows",
    ("table", "db"): "A table's name with a dot in it",
}


def parse_query(query: str, udf_names: Collection[str] = ()) -> SyntaxNode:
    """Return the syntax tree of `query`, in which `udf_names` shadow built-in functions.

    Raises QueryError for a syntax error, an optimiser hint, or any number of statements but one.
    """
    try:
        tokens = sqlglot.tokenize(query, DIALECT)
        statements = [
            tree
            for tree in _parse_statements(query, tokens, udf_names)
            if not isinstance(tree, exp.Semicolon)
        ]
    except sqlglot.ParseError as error:
        details = error.errors[0] if error.errors else {}
        lines = query.splitlines(keepends=True)[: details.get("line", 1) - 1]
        end, word = sum(map(len, lines)) + details.get("col", 1), details.get("highlight") or ""
        reason = str(details.get("description", error))
        hint = (
            "A token is missing or unexpected at or just before this position."
            if "<" in reason
            else f"{reason}."
        )
        span = max(0, end - len(word)), end
        syntax_error = QueryError(f"There is a syntax error near {word!r}.", hint, span)
        raise (
            _find_misspelled_keyword(query, [token for token in tokens if token.start < end][-3:])
            or syntax_error
        ) from None
    except sqlglot.TokenError:
        closed = re.match(r"""(?s)(?:--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|/(?!\*)|[^'"/])*+""", query)
        start = min(closed.end() if closed else 0, len(query) - 1)
        message = "There is a syntax error: a quote or a comment is never closed."
        raise QueryError(message, span=(start, start + 1)) from None
    if len(statements) != 1:
        raise QueryError(
            f"A run takes one query, not {len(statements)}.",
            span=get_span(statements[1]) if statements else None,
        )
    for token in tokens:
        if any(comment.startswith("+") and f"/*{comment}" in query for comment in token.comments):
            hint = 'To force a join, pass join={"table": "broadcast"}.'
            raise QueryError("Hints are not supported.", hint, (token.start, token.end + 1))
    return statements[0]


def _find_misspelled_keyword(query: str, candidates: list[Token]) -> QueryError | None:
    """Check `candidates` for a misspelled keyword, which parses as a name and fails a few tokens later."""
    for token in candidates:
        if keyword := suggest_name(token.text, KEYWORDS, min_similarity=0.7):
            with suppress(sqlglot.ParseError):
                sqlglot.parse(query[: token.start] + keyword + query[token.end + 1 :], DIALECT)
                message = f"There is a syntax error near {token.text!r}."
                return QueryError(message, f"Did you mean {keyword}?", (token.start, token.end + 1))
    return None


def _insert_inner_keywords(tokens: list[Token]) -> list[Token]:
    """Rewrite JOIN as INNER JOIN. Otherwise sqlglot parses one without ON as a cross join."""
    rewritten = tokens[:1]
    for before, token in pairwise(tokens):
        if token.token_type == TokenType.JOIN and before.token_type.name not in BEFORE_JOIN:
            rewritten.append(Token(TokenType.INNER, "INNER", token.line, token.col, token.start, token.end))
        rewritten.append(token)
    return rewritten


def _parse_statements(query: str, tokens: list[Any], udf_names: Collection[str]) -> Iterator[SyntaxNode]:
    """Yield the syntax trees. A trailing space stops sqlglot from parsing a UDF's name as a built-in."""
    for token, following in pairwise(tokens):
        if token.text.lower() in udf_names and following.token_type == TokenType.L_PAREN:
            token.text += " "
    for tree in filter(
        None, sqlglot.Dialect.get_or_raise(DIALECT).parser().parse(_insert_inner_keywords(tokens), query)
    ):
        for call in tree.find_all(exp.Anonymous):
            call.set("this", call.name.rstrip())
        yield tree


def get_span(node: SyntaxNode) -> Span | None:
    """Return the source span of `node` or of its nearest ancestor that has one, or None.

    sqlglot records positions only for identifiers and literals, so a span runs from the first of those to the
    last.
    """
    while node is not None:
        if positions := [descendant.meta for descendant in node.walk() if "start" in descendant.meta]:
            return min(meta["start"] for meta in positions), max(meta["end"] for meta in positions) + 1
        node = node.parent
    return None


@contextmanager
def attach_error_span(node: SyntaxNode) -> Iterator[None]:
    """Set the span of `node` on a QueryError that is raised in the block without one."""
    try:
        yield
    except QueryError as error:
        error.span = error.span or get_span(node)
        raise


def make_unsupported_error(node: SyntaxNode, feature: str = "", hint: str = DOCS_HINT) -> QueryError:
    """Return the error, with `hint`, for an unsupported `feature`: by default the SQL text of `node`."""
    feature = feature or f"`{node.sql(DIALECT, unsupported_level=sqlglot.ErrorLevel.IGNORE).strip()[:60]}`"
    return QueryError(f"{feature} is not supported.", hint, get_span(node))


def validate_arguments(node: SyntaxNode, *supported: str) -> None:
    """Raise QueryError if `node` has an argument outside `supported`, so that no clause is ignored."""
    for name, value in node.args.items():
        if value and name not in supported:
            if feature_name := UNSUPPORTED_FEATURE_NAMES.get((node.key, name)):
                raise make_unsupported_error(node, feature_name)
            part = value[0] if isinstance(value, list) else value
            if isinstance(part, exp.Expression):
                raise make_unsupported_error(
                    part, f"{name.upper().strip('_')} (`{part.sql(DIALECT).strip()[:40]}`)"
                )
            raise make_unsupported_error(node, f"{name.upper().strip('_')} in {node.key.upper()}")
