"""Map sqlglot's node classes to mrlab's functions and types. The binder rejects any other class."""

from sqlglot import exp

from mrlab.sql import datatypes as t
from mrlab.sql.binder.syntax import SyntaxNode, make_unsupported_error

type NameTable = dict[type, str]

COMPARISONS: NameTable = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
NEGATED_COMPARISONS = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
ARITHMETIC: NameTable = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Mod: "%"}

AGGREGATES: NameTable = {exp.Count: "count", exp.Sum: "sum", exp.Avg: "avg", exp.Min: "min", exp.Max: "max"}
AGGREGATES |= {exp.Stddev: "stddev_samp", exp.StddevSamp: "stddev_samp", exp.StddevPop: "stddev_pop"}
AGGREGATES |= {exp.Variance: "var_samp", exp.VariancePop: "var_pop", exp.Median: "median"}
AGGREGATES |= {exp.LogicalAnd: "bool_and", exp.LogicalOr: "bool_or", exp.CountIf: "count_if"}

# mrlab's name for the function, and then sqlglot's names for its arguments.
WINDOW_FUNCTIONS: NameTable = {exp.RowNumber: "row_number", exp.Rank: "rank", exp.DenseRank: "dense_rank"}
WINDOW_FUNCTIONS |= {exp.PercentRank: "percent_rank", exp.CumeDist: "cume_dist", exp.Ntile: "ntile this"}
WINDOW_FUNCTIONS |= {exp.Lag: "lag this offset default", exp.Lead: "lead this offset default"}
WINDOW_FUNCTIONS |= {exp.FirstValue: "first_value this", exp.LastValue: "last_value this"}
WINDOW_FUNCTIONS |= {exp.NthValue: "nth_value this offset"}

DATE_PARTS: NameTable = {exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Week: "week"}
DATE_PARTS |= {exp.Day: "day", exp.DayOfMonth: "day", exp.DayOfWeek: "dow", exp.DayOfYear: "doy"}
DATE_PARTS |= {exp.Hour: "hour", exp.Minute: "minute", exp.Second: "second"}

# Likewise, the name and then the arguments.
FUNCTIONS: NameTable = {
    exp.Not: "NOT this",
    exp.Neg: "negate this",
    exp.Div: "/ this expression",
    exp.IntDiv: "// this expression",
    exp.DPipe: "|| this expression",
    exp.Coalesce: "coalesce this expressions",
    exp.Greatest: "greatest this expressions",
    exp.Least: "least this expressions",
    exp.If: "if this true false",
    exp.Nullif: "nullif this expression",
    exp.Abs: "abs this",
    exp.Sign: "sign this",
    exp.Round: "round this decimals",
    exp.Floor: "floor this",
    exp.Ceil: "ceil this",
    exp.Sqrt: "sqrt this",
    exp.Exp: "exp this",
    exp.Ln: "ln this",
    exp.Log: "log this expression",
    exp.Pow: "power this expression",
    exp.Concat: "concat expressions",
    exp.Lower: "lower this",
    exp.Upper: "upper this",
    exp.Reverse: "reverse this",
    exp.Length: "length this",
    exp.Substring: "substring this start length",
    exp.Left: "left this expression",
    exp.Right: "right this expression",
    exp.Replace: "replace this expression replacement",
    exp.SplitPart: "split_part this delimiter part_index",
    exp.StrPosition: "strpos this substr",
    exp.Contains: "contains this expression",
    exp.StartsWith: "starts_with this expression",
    exp.EndsWith: "ends_with this expression",
    exp.RegexpLike: "regexp_matches this expression",
    exp.RegexpExtract: "regexp_extract this expression group",
    exp.TimeToStr: "strftime this format",
    exp.StrToTime: "strptime this format",
}
# sqlglot sets these arguments to describe the dialect. They do not come from the query.
DIALECT_FLAGS = ("safe", "coalesce", "ignore_nulls", "null_if_pos_overflow", "date_part_boundary")

TYPES = dict.fromkeys(["TINYINT", "SMALLINT", "INT", "BIGINT"], t.INT)
TYPES |= dict.fromkeys(["TEXT", "VARCHAR", "CHAR"], t.TEXT) | dict.fromkeys(["FLOAT", "DOUBLE"], t.FLOAT)
TYPES |= dict.fromkeys(["TIMESTAMP", "TIMESTAMPNTZ", "DATETIME"], t.TIMESTAMP)
TYPES |= {"DATE": t.DATE, "BOOLEAN": t.BOOL}


def resolve_type(node: SyntaxNode) -> tuple[t.DataType, int]:
    """Return the type that `node` names, and its precision. Raises QueryError if it is unsupported."""
    name = getattr(node.this, "name", "")
    sizes = [int(parameter.name) for parameter in node.expressions if parameter.name.isdigit()]
    if name == "DECIMAL":
        digits, scale = [*sizes, 0][:2] if sizes else (18, 3)
        if 0 < digits <= t.MAX_PRECISION and scale <= digits:
            return t.make_decimal_type(scale), digits
    if name not in TYPES:
        raise make_unsupported_error(node)
    return TYPES[name], t.MAX_PRECISION
