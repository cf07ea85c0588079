from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from mrlab import read_csv
from mrlab.errors import InputError


@pytest.fixture
def convert_values(read_all_rows, save_file):
    def convert_values(value_type, *texts, separator="\t", **options):
        path = save_file("".join(f"{i}{separator}{text}\n" for i, text in enumerate(texts)))
        reader = read_csv(path, names=["id", "v"], types={"v": value_type}, separator=separator, **options)
        return [row["v"] for row in read_all_rows(reader)]

    return convert_values


@pytest.mark.parametrize(
    ("value_type", "texts", "options", "expected"),
    [
        (int, ["1200", " 1200 ", "+1200", "1200.0", "1.2e3", "1 200", "1\u00a0200", "1'200"], {}, 1200),
        (int, ["\uff11\uff12"], {}, 12),
        (int, ["-5", "\u22125", "(5)", "5-"], {}, -5),
        (int, ["1,234,567", "12,34,567"], {}, 1234567),
        (int, ["9007199254740993", "9007199254740993.0"], {}, 2**53 + 1),
        (int, ["4,000", "4000.000"], {"decimal": "."}, 4000),
        (int, ["4.000", "4000,0"], {"decimal": ","}, 4000),
        (float, ["1234.5", "1,234.5", "1.2345E+03"], {}, 1234.5),
        (float, ["1234,5", "1.234,5", "1\u202f234,50"], {"decimal": ","}, 1234.5),
        (float, ["1.234"], {}, 1.234),
        (float, ["1.234"], {"decimal": ","}, 1234.0),
        (float, ["0.125", ".125"], {"separator": ";"}, 0.125),
        (float, ["", " ", "NA", "-999", " -999"], {"null": ["NA", "-999"]}, None),
        (Decimal, ["0.10", "+.1"], {}, Decimal("0.1")),
        (bool, ["TRUE", "yes", "Y", "1"], {}, True),
        (bool, ["False", "no", "0"], {}, False),
        (date, ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024"], {}, date(2024, 1, 31)),
        (date, ["5 Jan 2024", "January 5, 2024", "05-JAN-2024", "2024-01-05 00:00"], {}, date(2024, 1, 5)),
        (date, ["02/02/2024"], {}, date(2024, 2, 2)),
        (date, ["01/02/24"], {"date_format": "%d/%m/%y"}, date(2024, 2, 1)),
        (date, ["2024-01-02"], {"date_format": "%Y-%d-%m"}, date(2024, 2, 1)),
        (datetime, ["2024-01-31T14:05", "1/31/2024 2:05 PM"], {}, datetime(2024, 1, 31, 14, 5)),
        (datetime, ["2024-01-31T14:05:00Z"], {}, datetime(2024, 1, 31, 14, 5, tzinfo=UTC)),
        (str.split, ["a b"], {}, ["a", "b"]),
    ],
)
def test_value_parses_identically_alone_and_in_column(convert_values, value_type, texts, options, expected):
    individual_values = [convert_values(value_type, text, **options)[0] for text in texts]
    assert individual_values == convert_values(value_type, *texts, **options) == [expected] * len(texts)
    assert set(map(type, individual_values)) == {type(expected)}


@pytest.mark.parametrize(
    ("value_type", "text", "options", "message"),
    [
        (int, "4,500", {}, 'may be 4500 or 4.500. Pass decimal="."'),
        (int, "4.000", {}, "may be 4.000 or 4000"),
        (float, "1.234", {"separator": ";"}, "may be 1.234 or 1234"),
        (float, "12,5", {}, 'Pass decimal=","'),
        (float, "12.5", {"decimal": ","}, "not a number with decimal=','"),
        (int, "1.5", {}, "not an integer"),
        (int, "nan", {}, "not an integer"),
        *[(int, text, {}, "not a number") for text in ["2024_01", "10²", "1 2", "-", "$5", "1e999999999"]],
        (bool, "maybe", {}, "neither true nor false"),
        (date, "01/02/2024", {}, '01 February .date_format="%d/%m/%Y". or 02 January'),
        (datetime, "01/02/2024 10:30", {}, 'date_format="%d/%m/%Y %H:%M"'),
        (date, "45356", {}, "spreadsheet's day number"),
        (date, "2023-02-29", {}, "not a date"),
        (date, "01/02/03", {}, "not a date.*date_format="),
        (date, "2024-01-31 10:00", {}, "Use datetime"),
        (date, "1/31/2024", {"date_format": "%d/%m/%Y"}, "does not match date_format"),
        (complex, "x", {}, "made complex raise ValueError"),
    ],
)
def test_invalid_or_ambiguous_value_raises_error_with_line(
    convert_values, value_type, text, options, message
):
    with pytest.raises(InputError, match=f"line 2, column 'v': .*{message}") as caught:
        convert_values(value_type, "", text, **options)
    assert repr(text) in str(caught.value)
