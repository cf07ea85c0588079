"""Seeded random tables and queries. Each query's result is independent of the input row order."""

import random
from datetime import date
from decimal import Decimal

import pyarrow as pa

VALUES = {
    "i": (pa.int64(), [0, 1, 2, 3, -2, 7]),
    "j": (pa.int64(), [1, 2, 3, 10**9]),
    "s": (pa.string(), ["", "a", "ab", "B", "é%", "a_b"]),
    "m": (pa.decimal128(9, 2), [Decimal(text) for text in ("0", "1", "2.50", "-1.25", "0.07")]),
    "f": (pa.float64(), [0.0, 1.0, 2.5, -0.5, 3.0]),
    "d": (pa.date32(), [date(2024, 1, 31), date(2024, 2, 29), date(2023, 12, 31), date(1969, 6, 1)]),
}
COLUMNS = {"int": "ij", "text": "s", "decimal": "m", "float": "f", "date": "d"}
CONSTANTS = {
    "int": ["0", "1", "2", "-2", "CAST(NULL AS BIGINT)"],
    "text": ["'a'", "''", "'ab'", "CAST(NULL AS TEXT)"],
    "decimal": ["2.5", "0.07", "1.00"],
    "float": ["2.5e0", "1e0"],
    "date": ["DATE '2024-01-31'", "DATE '2024-02-01'"],
}
TEMPLATES = {
    "int": [
        *["({int} + {int})", "({int} - {int})", "({int} % 5 * {int})", "({int} % {int})", "({int} // {int})"],
        *["abs({int})", "length({text})", "month({date})", "({date} - {date})", "CAST({decimal} AS BIGINT)"],
        *["TRY_CAST({text} AS BIGINT)", "strpos({text}, 'b')"],
    ],
    "text": ["({text} || {text})", "upper({text})", "substring({text}, 2, 1)", "CAST({int} AS TEXT)"],
    "decimal": ["({decimal} + {decimal})", "({decimal} * 0.5)", "round({decimal}, 1)", "({decimal} - {int})"],
    "float": ["({float} * {float})", "({float} + {int})", "({int} / 4)", "floor({float})"],
    "date": [
        "({date} + 30)",
        "CAST({date} + INTERVAL 1 MONTH AS DATE)",
        "CAST(date_trunc('month', {date}) AS DATE)",
    ],
}
PATTERNS = ["LIKE 'a%'", "LIKE '_'", "NOT ILIKE '%b'"]
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="]


def generate_tables(seed):
    rng = random.Random(f"tables {seed}")

    def generate_table(row_count):
        null_fraction = rng.choice([0, 0.15, 0.3])
        columns = {
            name: pa.array(
                [None if rng.random() < null_fraction else rng.choice(values) for _ in range(row_count)], type
            )
            for name, (type, values) in VALUES.items()
        }
        return pa.concat_tables([pa.table(columns), pa.table(columns).slice(0, row_count // 3)])

    return {
        "a": generate_table(9),
        "b": generate_table(rng.choice([1, 5])),
        "c": generate_table(rng.choice([0, 3, 12])),
        "e": generate_table(0),
    }


class QueryGenerator:
    def __init__(self, seed):
        self.rng, self.alias_count, self.subquery_budget = random.Random(f"query {seed}"), 0, 3
        self.choose, self.cte_names = self.rng.choice, []

    def draw_boolean(self, probability):
        return self.rng.random() < probability

    def choose_kind(self):
        return self.choose(["int", "int", *COLUMNS])

    def choose_column(self, kind, scope):
        return f"{self.choose(scope)}.{self.choose(COLUMNS[kind])}"

    def generate_value(self, kind, scope, depth=2):
        if not depth or self.draw_boolean(0.55):
            return (
                self.choose_column(kind, scope) if self.draw_boolean(0.85) else self.choose(CONSTANTS[kind])
            )
        if self.subquery_budget and self.draw_boolean(0.2):
            return self.generate_scalar_subquery(kind, scope)
        if self.draw_boolean(0.35):
            first, second = (self.generate_value(kind, scope, depth - 1) for _ in range(2))
            if self.draw_boolean(0.4):
                return f"CASE WHEN {self.generate_predicate(scope, depth - 1)} THEN {first} ELSE {second} END"
            return f"{self.choose(['coalesce', 'nullif', 'greatest'])}({first}, {second})"
        template = self.choose(TEMPLATES[kind])
        while "{" in template:
            before, rest = template.split("{", 1)
            inner, after = rest.split("}", 1)
            template = before + self.generate_value(inner, scope, depth - 1) + after
        return template

    def generate_predicate(self, scope, depth=2):
        draw, kind = self.rng.random(), self.choose_kind()
        if depth and draw < 0.25:
            first, second = (self.generate_predicate(scope, depth - 1) for _ in range(2))
            return self.choose([f"({first} AND {second})", f"({first} OR {second})", f"(NOT {first})"])
        value = self.generate_value(kind, scope, min(depth, 1))
        if depth and self.subquery_budget and draw < 0.5:
            self.subquery_budget -= 1
            rest, inner = self.generate_subquery_body(scope)
            test = self.choose(
                [
                    "EXISTS",
                    "NOT EXISTS",
                    f"{value} IN",
                    f"{value} NOT IN",
                    f"{value} > ALL",
                    f"{value} <= ANY",
                ]
            )
            return f"({test} (SELECT {self.choose_column(kind, inner)} {rest}))"
        second = self.generate_value(kind, scope, 0)
        return "({})".format(
            self.choose(
                [
                    *[f"{value} {self.choose(COMPARISONS)} {second}"] * 5,
                    f"{value} IS {self.choose(['', 'NOT '])}NULL",
                    f"{value} IS DISTINCT FROM {second}",
                    f"{value} {self.choose(['', 'NOT '])}IN "
                    f"({', '.join(self.rng.sample(CONSTANTS[kind], 2))})",
                    f"{value} BETWEEN {second} AND {self.generate_value(kind, scope, 0)}",
                    f"{self.choose_column('text', scope)} {self.choose(PATTERNS)}",
                ]
            )
        )

    def generate_join_predicate(self, first, second):
        kind = self.choose_kind()
        operator = self.choose(["=", "=", "=", "=", "<", "IS NOT DISTINCT FROM"])
        return f"({self.choose_column(kind, first)} {operator} {self.choose_column(kind, second)})"

    def generate_subquery_body(self, outer):
        source, scope = self.generate_from_clause(self.choose([1, 1, 1, 2]))
        conditions = [self.generate_join_predicate(scope, outer)] * self.draw_boolean(0.7)
        conditions += [self.generate_predicate(scope + outer * self.draw_boolean(0.3))] * self.draw_boolean(
            0.5
        )
        return f"FROM {source} WHERE {' AND '.join(conditions) or 'true'}", scope

    def generate_scalar_subquery(self, kind, outer):
        self.subquery_budget -= 1
        rest, scope = self.generate_subquery_body(outer)
        if self.draw_boolean(0.3):
            return (
                f"(SELECT {self.choose_column(kind, scope)} {rest} "
                f"ORDER BY 1 {self.choose(['', 'DESC'])} LIMIT 1)"
            )
        return f"(SELECT {self.generate_aggregate(kind, scope, 0)} {rest})"

    def generate_aggregate(self, kind, scope, depth=1):
        value = self.generate_value(kind, scope, depth) if depth else self.choose_column(kind, scope)
        forms = [f"min({value})", f"max({value})"]
        forms += [f"sum({value})", f"sum(DISTINCT {value})"] * (kind in ("int", "decimal", "float"))
        if kind == "int":
            second = self.choose_column(self.choose_kind(), scope)
            forms += ["count(*)", f"count({second})", f"count(DISTINCT {second})"]
        return self.choose(forms)

    def generate_relation(self):
        self.alias_count += 1
        alias, table = f"t{self.alias_count}", self.choose([*"aaabbcce", *self.cte_names])
        if self.subquery_budget and self.draw_boolean(0.2):
            self.subquery_budget -= 1
            table = f"({self.generate_derived_table()})"
        return f"{table} {alias}", alias

    def generate_derived_table(self):
        first, second = (f"SELECT * FROM {self.choose('abce')}" for _ in range(2))
        return self.choose(
            [
                f"{first} {self.choose_set_operation()} {second}",
                f"{first} ORDER BY ALL LIMIT 4 OFFSET {self.choose([0, 2])}",
                f"SELECT i, count(*) j, s, sum(m) m, max(f) f, min(d) d FROM ({first}) GROUP BY i, s",
                f"SELECT coalesce(i, 1) i, 2 j, s, m, f, d FROM {self.choose('abc')} WHERE j < 3",
            ]
        )

    def choose_set_operation(self):
        return self.choose(["UNION", "INTERSECT", "EXCEPT"]) + self.choose(["", " ALL"])

    def generate_from_clause(self, count):
        text, alias = self.generate_relation()
        scope = [alias]
        for _ in range(count - 1):
            relation, alias = self.generate_relation()
            how = self.choose(["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "CROSS", "SEMI", "ANTI"])
            on = self.generate_join_predicate(scope, [alias])
            if self.draw_boolean(0.4):
                on += f" {self.choose(['AND', 'AND', 'OR'])} {self.generate_predicate([*scope, alias], 0)}"
            text += f" {how} JOIN {relation}" + f" ON {on}" * (how != "CROSS")
            scope += [alias] * (how not in ("SEMI", "ANTI"))
        return text, scope

    def generate_select(self, kinds):
        source, scope = self.generate_from_clause(self.choose([1, 1, 2, 2, 3]))
        where = f" WHERE {self.generate_predicate(scope)}" if self.draw_boolean(0.7) else ""
        if self.draw_boolean(0.6):
            items = [self.generate_value(kind, scope) for kind in kinds]
            return f"SELECT {'DISTINCT ' * self.draw_boolean(0.2)}{', '.join(items)} FROM {source}{where}"
        keys = [self.choose_column(kind, scope) for kind in kinds[: self.rng.randrange(len(kinds))]]
        items = keys + [self.generate_aggregate(kind, scope) for kind in kinds[len(keys) :]]
        group = f" GROUP BY {', '.join(keys)}" * bool(keys)
        having = (
            f" HAVING {self.generate_aggregate('int', scope, 0)} {self.choose(COMPARISONS)} 2"
            * self.draw_boolean(0.3)
        )
        return f"SELECT {', '.join(items)} FROM {source}{where}{group}{having}"

    def generate_query(self):
        """Return the query text, and whether its result has a defined order."""
        text, kinds = "", [self.choose_kind() for _ in range(self.rng.randint(1, 3))]
        if self.draw_boolean(0.15):
            text, self.cte_names = f"WITH w AS ({self.generate_derived_table()}) ", ["w"] * 4
        text += self.generate_select(kinds)
        while self.draw_boolean(0.15):
            text += f" {self.choose_set_operation()} {self.generate_select(kinds)}"
        if ordered := self.draw_boolean(0.4):
            sort_orders = ["", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
            text += " ORDER BY " + ", ".join(f"{i + 1}{self.choose(sort_orders)}" for i in range(len(kinds)))
            text += self.choose(["", " LIMIT 3", " LIMIT 2 OFFSET 1", " LIMIT 0"])
        return text, ordered
