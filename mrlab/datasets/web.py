"""A synthetic web site: user profiles, click events and an access log."""

from datetime import datetime, timedelta
from ipaddress import IPv6Address
from typing import TypedDict

from mrlab.datasets.sampling import RandomStream, validate_count
from mrlab.datasets.text import generate_words
from mrlab.validation import validate_number

MAIN_PAGES = ["/", "/search", "/products", "/basket", "/checkout", "/help"]
COUNTRIES = ["IN", "US", "BR", "NG", "DE", "JP", "MX", "ID", "FR", "NZ"]
USER_AGENTS = ["Mozilla/5.0 (X11; Linux x86_64)", "Mozilla/5.0 (Android 14; Mobile)", "curl/8.5.0"]
STATUSES = [200] * 45 + [304] * 3 + [404, 500]
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
LOG_START_TIME = datetime(2024, 3, 1)


class User(TypedDict):
    name: str
    age: int
    country: str


class Click(TypedDict):
    time: int  # Seconds since the start of the log.
    page: str


def users(count: int = 100, *, seed: int = 0) -> list[tuple[int, User]]:
    """Return `count` `(user id, profile)` pairs with ids from 0, drawn with `seed`.

    Raises UsageError if an argument is not an integer in range.

    >>> users(1)
    [(0, {'name': 'Lala', 'age': 48, 'country': 'NG'})]
    """
    stream = RandomStream("users", seed)
    draw_country = stream.make_zipf_sampler(len(COUNTRIES))
    # Skip the 60 one-syllable words, which are too short for names.
    names = generate_words(validate_count("count", count) + 60)[60:]
    return [
        (user, User(name=name.title(), age=16 + stream.draw_integer(65), country=COUNTRIES[draw_country()]))
        for user, name in enumerate(names)
    ]


def clicks(
    count: int = 1_000, *, users: int = 100, pages: int = 50, hot_share: float = 0.0, seed: int = 0
) -> list[tuple[int, Click]]:
    """Return `count` `(user id, click)` pairs in time order, drawn with `seed`.

    User 0, the hot key, gets the fraction `hot_share` of the clicks. The rest are uniform over `users` ids.
    The `pages` pages follow Zipf's law. Raises UsageError if an argument is out of range.

    >>> clicks(1)
    [(74, {'time': 1, 'page': '/checkout'})]
    """
    count = validate_count("count", count)
    users, pages = validate_count("users", users, 1), validate_count("pages", pages, 1)
    validate_number("hot_share (such as 0.5 for half)", hot_share, 0, 1)
    stream = RandomStream("clicks", seed)
    draw_page = stream.make_zipf_sampler(pages)
    result, time = [], 0
    for _ in range(count):
        time += 1 + stream.draw_integer(20)
        # Always draw both values, so that `hot_share` affects only the user id.
        uniform_user, is_hot = stream.draw_integer(users), stream.draw_fraction() < hot_share
        result.append((0 if is_hot else uniform_user, Click(time=time, page=_get_page_path(draw_page()))))
    return result


def web_log(lines: int = 1_000, *, pages: int = 50, visitors: int = 100, seed: int = 0) -> list[str]:
    """Return `lines` lines in the combined log format of Apache and nginx, drawn with `seed`.

    The requests come from `visitors` IP addresses. The seventh field is one of `pages` paths. Raises
    UsageError if an argument is not an integer in range.

    >>> web_log(1)[0].split()[:7]
    ['192.0.2.18', '-', '-', '[01/Mar/2024:00:00:02', '+0000]', '"GET', '/products/25']
    """
    lines, visitors = validate_count("lines", lines), validate_count("visitors", visitors, 1)
    stream = RandomStream("web log", seed)
    draw_page = stream.make_zipf_sampler(validate_count("pages", pages, 1))
    referrers: dict[int, str] = {}
    result, time = [], LOG_START_TIME
    for _ in range(lines):
        time += timedelta(seconds=stream.draw_integer(5))
        visitor, rank, status = stream.draw_integer(visitors), draw_page(), stream.choose_item(STATUSES)
        size = 500 + rank * 7919 % 9000 if status == 200 else 0
        # strftime's %b would depend on the locale.
        timestamp = f"{time.day:02}/{MONTHS[time.month - 1]}/{time.year}:{time.time()} +0000"
        page = _get_page_path(rank)
        result.append(
            f'{_get_ip_address(visitor)} - - [{timestamp}] "GET {page} HTTP/1.1" {status} {size} '
            f'"{referrers.get(visitor, "-")}" "{USER_AGENTS[visitor % len(USER_AGENTS)]}"'
        )
        referrers[visitor] = f"https://example.org{page}"
    return result


def _get_page_path(rank: int) -> str:
    return MAIN_PAGES[rank] if rank < len(MAIN_PAGES) else f"/products/{rank}"


def _get_ip_address(visitor: int) -> str:
    """Return an address for `visitor` from the IPv4 or IPv6 range that is reserved for documentation."""
    return f"192.0.2.{visitor + 1}" if visitor < 254 else str(IPv6Address("2001:db8::") + visitor)
