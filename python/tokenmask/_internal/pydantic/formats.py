"""The strings that Pydantic's own types take.

Where the exact set is no regular language, or takes a large one, a pattern has the ordinary part.
"""

import functools
import string as characters
import zoneinfo
from collections.abc import Callable, Mapping
from typing import Any

from .nodes import Schema, refused, string

_HEX = "[0-9A-Fa-f]"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(\.{_OCTET}){{3}}"
_GROUP = f"{_HEX}{{1,4}}"


def _one_of(values: range) -> str:
    return f"({'|'.join(map(str, values))})"


def _label(most: int) -> str:
    """A label of a host name, with up to `most` letters and digits. `--` could start Punycode."""
    return f"[A-Za-z0-9](-?[A-Za-z0-9]){{0,{most - 1}}}"


def _groups(count: int) -> str:
    return ":".join([_GROUP] * count)


def _ipv6() -> str:
    shortened = [
        f"{_groups(before)}::({_GROUP}(:{_GROUP}){{0,{6 - before}}})?" for before in range(7)
    ]
    return f"({'|'.join([_groups(8), *shortened, _groups(7) + '::'])})"


def _ipv4_network() -> str:
    """The bits after the prefix must be zero."""

    def address(prefix: int) -> str:
        free_bits = (min(max(8 * (index + 1) - prefix, 0), 8) for index in range(4))
        return r"\.".join(_one_of(range(0, 256, 1 << n)) if n else _OCTET for n in free_bits)

    return "|".join([_IPV4, *(f"{address(prefix)}/{prefix}" for prefix in range(33))])


def _ipv6_network() -> str:
    """The prefix must cover the groups that are written."""
    networks = (f"{_groups(count)}::/{_one_of(range(16 * count, 129))}" for count in range(8))
    return "|".join([f"{_ipv6()}(/128)?", *networks])


def _ipv4_interface() -> str:
    return f"{_IPV4}(/{_one_of(range(33))})?"


def _ipv6_interface() -> str:
    return f"{_ipv6()}(/{_one_of(range(129))})?"


def _email() -> str:
    """What `email_validator` takes. The labels are short enough for its 254 characters in all."""
    atom = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
    domain = rf"({_label(31)}\.){{1,2}}({_label(6)}\.){{0,3}}"
    reserved = "arpa|invalid|local|localhost|onion|test"
    return rf"(?=[^@]{{1,64}}@){atom}(\.{atom})*@{domain}(?!({reserved})(>|$))[a-z]{{2,24}}"


def _regex() -> str:
    """Patterns that `re` compiles, with groups one deep."""
    escape = r"\\[dDsSwWnt^$\\.*+?()\[\]{}|/-]"
    members = rf"\[\^?([A-Za-z0-9_.,:;!?@#%+/ ]|a-[fz]|A-[FZ]|[01]-9|{escape})+-?\]"
    ordered = "|".join(rf"{least},([{least}-9]|[1-9]\d{{1,2}})" for least in range(10))
    repeat = rf"(([*+?]|\{{(\d{{1,3}},?|{ordered})\}})\??)?"
    term = rf"([^\\^$*+?()\[\]{{}}|]|{escape}|{members}){repeat}|[|^$]|\\b"
    return rf"({term}|\((\?:)?({term})*\){repeat})*"


FRACTION = r"-?(0|[1-9]\d{0,17})(/[1-9]\d{0,17})?"

_FORMATS: dict[str, Callable[[], Schema]] = {
    "email": lambda: string(_email()),
    "name-email": lambda: string(
        f"{_email()}|[A-Za-z]{{1,40}}( [A-Za-z]{{1,40}}){{0,4}} <{_email()}>"
    ),
    "ipvanyaddress": lambda: {"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]},
    "ipv4interface": lambda: string(_ipv4_interface()),
    "ipv6interface": lambda: string(_ipv6_interface()),
    "ipvanyinterface": lambda: string(f"{_ipv4_interface()}|{_ipv6_interface()}"),
    "ipv4network": lambda: string(_ipv4_network()),
    "ipv6network": lambda: string(_ipv6_network()),
    "ipvanynetwork": lambda: string(f"{_ipv4_network()}|{_ipv6_network()}"),
    "regex": lambda: string(_regex()),
    "fraction": lambda: string(FRACTION),
    "zoneinfo": lambda: {"enum": sorted(zoneinfo.available_timezones())},
    "file-path": lambda: refused("that a file exists"),
    "directory-path": lambda: refused("that a folder exists"),
    # Any string will do for these, or the generator has already said which.
    **dict.fromkeys(["path", "password", "binary", "base64", "base64url"], dict),
    **dict.fromkeys([f"uuid{version}" for version in range(1, 9)], dict),
}


@functools.cache
def format_schema(name: str) -> Schema | None:
    """What a format means to Pydantic, or `None` if it means what the standard says."""
    return _FORMATS[name]() if name in _FORMATS else None


def uuid(version: int | None) -> Schema:
    digit, variant = (_HEX, _HEX) if version is None else (version, "[89ABab]")
    return string(f"{_HEX}{{8}}-{_HEX}{{4}}-{digit}{_HEX}{{3}}-{variant}{_HEX}{{3}}-{_HEX}{{12}}")


def url(node: Mapping[str, Any]) -> Schema:
    """URLs with a host, which Pydantic's parser keeps as they are, but for adding a slash."""
    names = node.get("allowed_schemes")
    escaped = (name.replace("+", r"\+").replace(".", r"\.") for name in names or [])
    others = [name for name in escaped if name != "file"]
    scheme = f"({'|'.join(others)})" if names else "(?!file:)[a-z][a-z0-9+.-]{0,31}"
    # A host whose last label starts with a digit is read as an IPv4 address.
    host = rf"(({_label(31)}\.){{0,5}}(?=[A-Za-z]){_label(31)}|{_IPV4}|\[{_ipv6()}\])"
    port = r"(:(\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}))?"
    user = "([A-Za-z0-9._~-]+(:[A-Za-z0-9._~-]+)?@)?"
    plain = f"([A-Za-z0-9._~!$&()*+,;=:@/-]|%{_HEX}{_HEX})"
    rest = rf"(/{plain}*)?(\?({plain}|\?)*)?(#({plain}|\?)*)?"
    forms = [f"{scheme}://{user}{host}{port}{rest}"] if others or not names else []
    if (not names or "file" in names) and not node.get("host_required"):
        forms.append(f"file:///{plain}*")
    schema = string("|".join(forms))
    if (most := node.get("max_length")) is not None:
        schema["maxLength"] = most - 1
    return schema


def base64(*, is_url_safe: bool, is_text: bool) -> Schema:
    """Base64 with padding. If it must decode to text, each byte's high bit is zero."""
    digits = characters.ascii_uppercase + characters.ascii_lowercase + characters.digits
    digits += "-_" if is_url_safe else "+/"

    def without(bits: int) -> str:
        chosen = "".join(digit for value, digit in enumerate(digits) if not value & bits)
        return "[" + chosen.replace("-", r"\-") + "]"

    first, second, third = (without(bits if is_text else 0) for bits in (32, 8, 2))
    ends = f"{first}({without(15)}==|{second}{without(3)}=)"
    return string(f"({first}{second}{third}{without(0)})*({ends})?")
