"""Format counts, byte sizes and durations, and measure the display width of text."""

lazy import wcwidth


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the regular plural unless `count` is 1.

    >>> format_count(1, "pair"), format_count(1200, "pair"), format_count(2, "pass")
    ('1 pair', '1,200 pairs', '2 passes')
    """
    return f"{count:,} {pluralize_noun(noun, count)}"


def pluralize_noun(noun: str, count: int) -> str:
    """Return `noun` if `count` is 1, and otherwise its regular plural."""
    if count == 1:
        return noun
    return f"{noun}es" if noun.endswith("s") else f"{noun}s"


def format_size(byte_count: float) -> str:
    """Return `byte_count` in decimal units, to three significant digits.

    >>> format_size(19), format_size(1_276_201), format_size(999_999)
    ('19 bytes', '1.28 MB', '1 MB')
    """
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= scale * 0.9995:
            return f"{byte_count / scale:.3g} {unit}"
    return format_count(round(byte_count), "byte")


def format_binary_size(byte_count: int) -> str:
    """Return `byte_count` in binary units, which suit block sizes.

    >>> format_binary_size(999), format_binary_size(1536), format_binary_size(128 << 20)
    ('999 bytes', '1.5 KiB', '128.0 MiB')
    """
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if byte_count >= scale:
            return f"{byte_count / scale:.1f} {unit}"
    return format_count(byte_count, "byte")


def format_duration(seconds: float) -> str:
    """Return `seconds` without trailing zeros.

    >>> format_duration(3.0), format_duration(0.01234), format_duration(1234.56)
    ('3 s', '0.012 s', '1,235 s')
    """
    return f"{seconds:,.0f} s" if seconds >= 1000 else f"{round(seconds, 3 if seconds < 1 else 2):g} s"


def format_fixed_duration(seconds: float) -> str:
    """Return `seconds` with one decimal digit, or with three if it is between 0 and 1.

    >>> format_fixed_duration(3), format_fixed_duration(0.5)
    ('3.0 s', '0.500 s')
    """
    return f"{seconds:,.1f} s" if seconds >= 1 or not seconds else f"{seconds:.3f} s"


def get_text_width(text: str) -> int:
    r"""Return the number of monospace cells that `text` occupies.

    >>> get_text_width("map"), get_text_width("東京"), get_text_width("e\N{COMBINING ACUTE ACCENT}")
    (3, 4, 1)
    """
    return len(text) if text.isascii() else wcwidth.width(text, control_codes="ignore")
