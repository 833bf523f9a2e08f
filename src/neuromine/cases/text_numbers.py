"""Numbers as people write them: 1.234,5 and $1,200 and 12% and (7.50)."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from neuromine.cases.values import EXACT_IN_FLOAT

# Python's `re` and Arrow's RE2 both read these patterns, so they keep to what the two share.
_SPACES = " \u00a0\u202f\u2009"
_GAP = f"[{_SPACES}]?"
_MINUS = "-−–"
_GROUP_MARKS = f"'’{_SPACES}"
_SIGN = "(?:R|US|A|C|NZ|HK)?[$]|[€£¥₹₩₽₺₪₫฿]"
_CODE = "USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł|Kč"
_PREFIX = f"(?:(?:{_SIGN}){_GAP}|(?:{_CODE})[{_SPACES}])"
_SUFFIX = f"(?:{_GAP}(?:{_SIGN}|%)|[{_SPACES}](?:{_CODE}))"
NUMBER = re.compile(
    f"^(?P<before>{_PREFIX}?(?:[{_MINUS}+(]{_GAP})?{_PREFIX}?)"
    f"(?P<digits>[.,]?[0-9](?:[0-9.,{_GROUP_MARKS}]*[0-9])?[.]?|(?i:inf|infinity))"
    "(?P<exponent>(?:[eE][-+]?[0-9]+)?)"
    f"(?P<after>{_SUFFIX}?[{_MINUS})]?{_SUFFIX}?)$"
)
# A spreadsheet's accounting format writes zero as a dash beside the currency sign.
ACCOUNTING_ZERO = re.compile(f"^(?:(?:{_SIGN})[{_SPACES}]*-|-[{_SPACES}]*(?:{_SIGN}))$")
_DIGITS = {
    # The second kind of grouping is Indian: 12,34,567.
    ".": f"^(?:(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[,{_GROUP_MARKS}][0-9]{{3}})+"
    "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})(?:[.][0-9]*)?|(?i:inf|infinity))$",
    ",": f"^(?:(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[.{_GROUP_MARKS}][0-9]{{3}})+)(?:,[0-9]+)?"
    "|(?i:inf|infinity))$",
}


def read_numbers(words: pa.Array) -> dict[str, pa.Array]:
    """The words' values under each decimal mark, NULL where that mark cannot read one."""
    words = pc.replace_substring_regex(words, ACCOUNTING_ZERO.pattern, "0")
    parts = pc.extract_regex(words, NUMBER.pattern)
    before, digits, exponent, after = parts.flatten()
    dressing = pc.binary_join_element_wise(before, after, pa.scalar("", words.type))
    minuses = pc.count_substring_regex(dressing, f"[{_MINUS}(]")
    percent = pc.match_substring(after, "%")
    no_exponent = pc.equal(exponent, "")
    sound = pc.and_(
        pc.equal(pc.match_substring(before, "("), pc.match_substring(after, ")")),
        pc.and_(pc.less(minuses, 2), pc.or_(no_exponent, pc.invert(percent))),
    )
    sound = pc.and_(sound, _in_one_currency(dressing))
    sign = pc.if_else(pc.equal(minuses, 1), "-", "").cast(words.type)
    # Shifting the exponent gives the double nearest to 0.07; dividing 7 by 100 need not.
    exponent = pc.if_else(percent, "e-2", exponent)

    readings = {}
    for decimal, thousands in (".,", ",."):
        fits = pc.and_(sound, pc.match_substring_regex(digits, _DIGITS[decimal]))
        bare = pc.replace_substring_regex(
            pc.if_else(fits, digits, None), f"[{thousands}{_GROUP_MARKS}]", ""
        )
        bare = pc.replace_substring(bare, decimal, ".")
        plain = pc.binary_join_element_wise(sign, bare, exponent, pa.scalar("", words.type))
        readings[decimal] = _narrowest(plain)
    return readings


def are_codes(words: pa.Array, values: pa.Array) -> bool:
    """Whether reading the words as these values would lose leading zeros or last digits."""
    if pc.any(pc.match_substring_regex(words, "^0[0-9]")).as_py():
        return True
    if pa.types.is_integer(values.type):
        return False
    large = words.filter(pc.greater_equal(pc.abs(values), EXACT_IN_FLOAT))
    return bool(pc.any(pc.match_substring_regex(large, "^[-+]?[0-9][0-9, ']*$")).as_py())


def _in_one_currency(dressing: pa.Array) -> pa.Array:
    """False for the euros in a column of dollars, which are not on the same scale."""
    currency = pc.extract_regex(dressing, f"(?P<currency>{_SIGN}|{_CODE})").flatten()[0]
    counts = pc.value_counts(currency.drop_null()).to_pylist()
    usual = max(counts, key=lambda entry: entry["counts"])["values"] if counts else ""
    return pc.equal(currency, usual).fill_null(True)


def _narrowest(plain: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(plain, "[^-0-9]")).as_py():
        for whole in (pa.int64(), pa.uint64()):
            try:
                return plain.cast(whole)
            except pa.ArrowInvalid:
                continue
    return plain.cast(pa.float64())
